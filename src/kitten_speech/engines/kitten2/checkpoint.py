"""A Kitten TTS 2 checkpoint on disk: checked and described without importing torch."""

import importlib.metadata
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from kitten_speech.engines.base import Engine
from kitten_speech.engines.kitten2.lm import native
from kitten_speech.errors import LoadError
from kitten_speech.models.catalog import KITTEN2
from kitten_speech.models.pins import PROJECT_PINS, Pins
from kitten_speech.models.store import require_files
from kitten_speech.options import Options
from kitten_speech.request import Capabilities

KITTENML_VERSION = "0.9.4"
FOLDER = "kitten-tts-2"
DECODER_FILE = "chatterbox-turbo/s3gen_meanflow.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    root: Path
    options: Options
    pins: Pins
    config: dict[str, Any]
    capabilities: Capabilities  # already narrowed to what the options offer

    @classmethod
    def open(cls, root: Path, options: Options) -> Self:
        if (installed := importlib.metadata.version("kittenml")) != KITTENML_VERSION:
            raise LoadError(f"kittenml {installed} is installed, and {KITTENML_VERSION} is needed. Run setup.sh.")
        if options.lm_decode == "ternary":
            native.choose_isa()
        pins = Pins.read(Path(options.pins) if options.pins else PROJECT_PINS)
        require_files(root, pins, options)
        try:
            config = json.loads((root / FOLDER / "config.json").read_bytes())
            voices = json.loads((root / FOLDER / config.get("voices", "voices/voices.json")).read_bytes())
            capabilities = replace(
                KITTEN2,
                voices={name: KITTEN2.voices.get(name, "en") for name in voices},
                default_voice=config.get("default_voice", KITTEN2.default_voice),
                presets=tuple(config["decode_presets"]),
                default_preset=config.get("default_preset", KITTEN2.default_preset),
            )
        except (OSError, ValueError, KeyError) as error:
            raise LoadError(f"{root / FOLDER} is not a Kitten TTS 2 checkpoint ({error!r}). Fetch it again.") from None
        return cls(root, options, pins, config, options.narrow(capabilities))

    def device(self) -> str:
        from kitten_speech.engines.kitten2.device import prepare_torch

        return prepare_torch(self.options)

    def load(self) -> Engine:
        from kitten_speech.engines.kitten2.engine import Kitten2

        return Kitten2(self)
