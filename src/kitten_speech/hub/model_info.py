"""A model on offer, and what is known of it before it is downloaded."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kitten_speech.core.capabilities import Capabilities
from kitten_speech.errors import LoadError
from kitten_speech.hub.pins import Pins, PlacedFile

RECORD = "recorded-pins.json"

ListFiles = Callable[[Callable[[str], bytes]], Iterable[str]]  # names a checkpoint's files, given a way to read one


@dataclass(frozen=True)
class Unpinned:
    """Files whose hashes the project does not know. The first fetch records them."""

    repo: str
    revision: str
    paths: tuple[str, ...]
    named_by: tuple[str, ...] = ()  # keys of the first file, which is JSON, that name further files
    other_revisions: tuple["Unpinned", ...] = ()  # further files, for the same folder


@dataclass(frozen=True)
class LicenceTerms:
    """A summary of a licence, in the fields that LocalRouter shows to its clients."""

    use: str
    commercial: bool = True  # whether it grants commercial use at all. `use` has the conditions
    notice: str = ""  # that a product must show


ANY_USE = LicenceTerms("any")


@dataclass(frozen=True)
class ModelInfo:
    name: str  # also its folder under the weights root
    megabytes: int
    licence: str
    licence_url: str
    published: Capabilities
    shipped: Path | None = None  # the pins file that comes with the project
    unpinned: Unpinned | None = None
    aliases: tuple[str, ...] = ()
    needs_acceptance: bool = False  # downloading it accepts its licence, which only the user may do
    unpinned_extras: Mapping[str, Unpinned] = field(default_factory=dict)  # each has a folder and a record of its own
    list_files: ListFiles | None = None  # for a model of which other revisions can be fetched
    licence_terms: LicenceTerms = ANY_USE

    @property
    def notice(self) -> str:
        return f"The weights of {self.name} are under this licence: {self.licence}. See {self.licence_url}"

    def shipped_pins(self) -> Pins:
        return Pins.read(self.shipped) if self.shipped else Pins.none()

    def pins(self, root: Path) -> Pins:
        """Return the shipped pins, or those that a fetch into `root` recorded."""
        if self.unpinned is None and not self.uses_other_revision(root):
            return self.shipped_pins()
        if not (root / self.name / RECORD).is_file():
            raise LoadError(f"{root} has no {self.name}/{RECORD}. Run: kitten-speech fetch --model {self.name} {root}")
        return Pins.read(root / self.name / RECORD)

    def uses_other_revision(self, root: Path) -> bool:
        return self.list_files is not None and (root / self.name / RECORD).is_file()

    def extra_folder(self, extra: str) -> str:
        return f"{self.name}-{extra}"

    def extra_file(self, root: Path, pins: Pins, extra: str) -> PlacedFile | None:
        """Return the one file of an extra, by `pins` or else by its own record. It may not be on disk."""
        if any(file.extra == extra for repo in pins.repos for file in repo.files):
            return next(placed for placed in pins.select(root, [extra]) if placed.file.extra == extra)
        record = root / self.extra_folder(extra) / RECORD
        return next(Pins.read(record).select(root)) if record.is_file() else None

    def on_disk(self, root: Path) -> bool:
        try:
            return not self.pins(root).problems(root)
        except LoadError:
            return False
