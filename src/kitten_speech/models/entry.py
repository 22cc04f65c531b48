"""A model on offer, and what is known of it before it is downloaded."""

from dataclasses import dataclass
from pathlib import Path

from kitten_speech.capabilities import Capabilities
from kitten_speech.errors import LoadError
from kitten_speech.models.pins import Pins

RECORD = "recorded-pins.json"


@dataclass(frozen=True)
class Unpinned:
    """Files whose hashes the project does not know. The first fetch records them."""

    repo: str
    revision: str
    paths: tuple[str, ...]
    named_by: tuple[str, ...] = ()  # keys of the first file, which is JSON, that name further files


@dataclass(frozen=True)
class Entry:
    name: str  # also its folder under the weights root
    megabytes: int
    licence: str
    licence_url: str
    published: Capabilities
    shipped: Path | None = None  # the pins file that comes with the project
    unpinned: Unpinned | None = None
    aliases: tuple[str, ...] = ()

    @property
    def notice(self) -> str:
        return f"The weights of {self.name} are under this licence: {self.licence}. See {self.licence_url}"

    def shipped_pins(self) -> Pins:
        return Pins.read(self.shipped) if self.shipped else Pins.none()

    def pins(self, root: Path) -> Pins:
        """The shipped pins, or those that the first fetch into `root` recorded."""
        if self.unpinned is None:
            return self.shipped_pins()
        if not (root / self.name / RECORD).is_file():
            raise LoadError(f"{root} has no {self.name}/{RECORD}. Run: kitten-speech fetch --model {self.name} {root}")
        return Pins.read(root / self.name / RECORD)

    def on_disk(self, root: Path) -> bool:
        try:
            return not self.pins(root).problems(root)
        except LoadError:
            return False
