"""A phoneme model on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kitten_speech.engines.base import Engine
from kitten_speech.engines.phoneme.engine import Driver, PhonemeEngine
from kitten_speech.engines.phoneme.kitten import Kitten
from kitten_speech.engines.phoneme.kokoro import Kokoro
from kitten_speech.engines.phoneme.piper import Piper
from kitten_speech.errors import LoadError
from kitten_speech.models.catalog import Entry
from kitten_speech.models.pins import Pins
from kitten_speech.models.store import require_files
from kitten_speech.options import KITTEN2_ONLY, Options
from kitten_speech.request import Capabilities

DRIVERS: dict[str, type[Driver]] = {"kitten": Kitten, "kokoro": Kokoro, "piper": Piper}


@dataclass(frozen=True)
class PhonemeModel:
    driver: Driver
    options: Options
    pins: Pins
    capabilities: Capabilities

    @classmethod
    def open(cls, root: Path, entry: Entry, options: Options) -> Self:
        """`root` is a folder that fetch has filled, or the model's own folder, which only the option pins checks."""
        for name in KITTEN2_ONLY:
            if getattr(options, name) != getattr(Options(), name):
                raise LoadError(f"the option {name} is for Kitten TTS 2, not {entry.name}.")
        if options.device == "cuda":
            raise LoadError(f"{entry.name} runs on the CPU only. Use device cpu.")
        fetched = (root / entry.name).is_dir()
        folder = root / entry.name if fetched else root
        pins = Pins.read(Path(options.pins)) if options.pins else entry.pins(root) if fetched else Pins.none()
        require_files(root, pins, options)
        try:
            driver = DRIVERS[entry.family](folder, options)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            remedy = f"Correct it, or run: kitten-speech fetch --model {entry.name} {root}"
            raise LoadError(f"{folder} holds no usable {entry.name} model ({error}). {remedy}") from None
        return cls(driver, options, pins, options.narrow(driver.capabilities))

    def device(self) -> str:
        return "cpu"

    def load(self) -> Engine:
        return PhonemeEngine(self.driver, self.options, self.capabilities)
