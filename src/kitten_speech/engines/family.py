"""What a family of models provides, and a model of it whose files have been checked.

A family is a folder under `engines` whose module `family` has a FAMILY. That module imports no torch and no
onnxruntime, so that help texts and refusals come at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from kitten_speech.capabilities import Capabilities
from kitten_speech.errors import LoadError, RequestError
from kitten_speech.findings import Finding
from kitten_speech.job import Job, Watcher
from kitten_speech.models.entry import Entry
from kitten_speech.models.pins import Pins
from kitten_speech.options import Options
from kitten_speech.packages import installed_version
from kitten_speech.text import reference
from kitten_speech.text.lexicon import read_lexicon
from kitten_speech.text.script import TextRules

if TYPE_CHECKING:
    from kitten_speech.engines.base import Engine
    from kitten_speech.engines.proofs import Bench, Gate

FamilyOptions = TypeVar("FamilyOptions", bound=Options)


class VoiceStore(ABC):
    """Voices that are fetched by name."""

    @abstractmethod
    def may_have(self, name: str) -> bool:
        """Whether the name is worth asking the hub about. This uses no network."""

    @abstractmethod
    def languages(self) -> dict[str, str]:
        """Of all its voices, by name. This may download a list."""

    @abstractmethod
    def fetch(self, root: Path, name: str, watcher: Watcher) -> None:
        """Check the voice's files under `root`, and download what is missing or wrong."""

    def fetch_with_the_model(self, root: Path, watcher: Watcher) -> None:  # noqa: B027
        """Fetch those voices that are small enough for everyone to have."""


@dataclass(frozen=True)
class Model(Generic[FamilyOptions]):
    """Checked files on disk, and the options to load them with. `catalog.open_model` makes one."""

    family: "Family[FamilyOptions]"
    root: Path
    options: FamilyOptions
    pins: Pins
    capabilities: Capabilities  # narrowed to what the options offer
    warm_voices: list[str]  # to prepare at load
    text_rules: TextRules


class Family(ABC, Generic[FamilyOptions]):
    title: str  # for messages
    entries: tuple[Entry, ...]
    options_type: type[FamilyOptions]
    packages: tuple[str, ...] = ()  # on whose versions its output depends
    output_version = 1  # raised when a release changes what its gate has checked

    @abstractmethod
    def describe(self, root: Path, options: FamilyOptions) -> Capabilities:
        """What the model in `root` offers. Reads no weights, and raises LoadError if it could not be loaded."""

    @abstractmethod
    def load(self, model: Model[FamilyOptions]) -> "Engine": ...

    def check_packages(self) -> None:
        """Raise LoadError, with the command that adds it, if a package that this family needs is missing."""

    def library_versions(self, options: FamilyOptions, device: str) -> dict[str, str | None]:
        """Return the installed versions of the libraries that a qualification holds for."""
        return {name: installed_version(name) for name in self.packages}

    def findings(self) -> Iterable[Finding]:
        """What `doctor` should say about this family on this machine."""
        return ()

    def entry(self, options: FamilyOptions) -> Entry:
        return next(entry for entry in self.entries if entry.name == options.model)

    def pins(self, root: Path, options: FamilyOptions) -> Pins:
        """What the files in `root` are checked against."""
        if options.pins:
            return Pins.read(Path(options.pins))
        return self.entry(options).pins(root)

    def own_pins(self, root: Path) -> Path | None:
        """A pins file that came with the folder. The CLI and the API trust it; the worker wants it named."""
        return None

    def device(self, options: FamilyOptions) -> str:
        """The device that `load` will use. This may import torch."""
        return "cpu"

    def split(self, text: str, language: str, options: FamilyOptions, offered: Capabilities, job: Job) -> list[str]:
        """The chunks of `text: reference`."""
        return reference.split(text, offered, job, spell_out=options.normalizes(language))

    def text_rules(self, options: FamilyOptions, offered: Capabilities) -> TextRules:
        """Reads the lexicon, and raises LoadError if it cannot be used."""

        def split(text: str, language: str, job: Job) -> list[str]:
            return self.split(text, language, options, offered, job)

        return TextRules(options, offered, split, read_lexicon(options.lexicon))

    def phonemes(self, root: Path, options: FamilyOptions, text: str, voice: str) -> str:
        """What a passage becomes before it reaches the network. `root` may not have been filled yet."""
        raise RequestError(f"{self.title} reads letters, and is given no phonemes.")

    def voice_files(self, root: Path, options: FamilyOptions, voice: str) -> list[Path]:
        """List the files of a built-in voice that a user may replace, so that a batch notices when they change."""
        return []

    def voice_store(self) -> "VoiceStore | None":
        """For a family that has more voices than its first fetch brings."""
        return None

    def local_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Options that the CLI, the server and the API add where the user's `given` ones are silent."""
        return {"text": "clean"}

    def candidates(self, options: FamilyOptions, given: Collection[str], watcher: Watcher) -> list[dict[str, Any]]:
        """Further such options, for each way to run that is worth trying on this machine. The fastest comes first."""
        return [{}]

    def write_standin(self, folder: Path, model: str, size: str) -> None:
        """Write seeded random weights, with their pins, that the makers' code loads."""
        raise LoadError(f"{self.title} has no stand-in.")

    def gate(self) -> "Gate[FamilyOptions]":
        raise LoadError(f"{self.title} has no qualification gate.")

    def bench(self) -> "Bench":
        raise LoadError(f"{self.title} has no benchmark by stages. Add --overall.")


class TorchFamily(Family[FamilyOptions]):
    """A family that runs on a CPU or a GPU, has a stand-in, and leaves its makers' text handling to its engine."""

    def own_pins(self, root: Path) -> Path | None:
        """A stand-in's, unless it is of another family."""
        path = root / "pins.json"
        names = [entry.name for entry in self.entries]
        return path if path.is_file() and Pins.read(path).repos[0].folder in names else None

    def device(self, options: FamilyOptions) -> str:
        from kitten_speech.engines.torch_device import resolve_device

        return resolve_device(options)

    def split(self, text: str, language: str, options: FamilyOptions, offered: Capabilities, job: Job) -> list[str]:
        return [text]
