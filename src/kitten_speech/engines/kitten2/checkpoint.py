"""A Kitten TTS 2 checkpoint on disk: checked and described without importing torch."""

import hashlib
import importlib.metadata
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from kitten_speech.engines.base import Engine
from kitten_speech.engines.kitten2 import native
from kitten_speech.errors import LoadError
from kitten_speech.models.cache import fingerprint
from kitten_speech.models.catalog import KITTEN2
from kitten_speech.models.pins import Pins, kitten2_pins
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
    voices: dict[str, Any]
    capabilities: Capabilities  # already narrowed to what the options offer

    @classmethod
    def open(cls, root: Path, options: Options) -> Self:
        if (installed := importlib.metadata.version("kittenml")) != KITTENML_VERSION:
            raise LoadError(f"kittenml {installed} is installed, and {KITTENML_VERSION} is needed. Run setup.sh.")
        if options.uses_kernel:
            native.choose_isa()
        pins = kitten2_pins(options.pins)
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
        return cls(root, options, pins, config, voices, options.narrow(capabilities))

    def device(self) -> str:
        from kitten_speech.engines.kitten2.device import prepare_torch

        return prepare_torch(self.options)

    def load(self) -> Engine:
        from kitten_speech.engines.kitten2.engine import Kitten2

        return Kitten2(self)

    @property
    def folder(self) -> Path:
        return self.root / FOLDER

    @property
    def lm_folder(self) -> Path:
        return self._named("lm_dir", "lm")

    @property
    def packed_file(self) -> Path:
        return self._named("lm_packed", "lm/model-ternary.safetensors")

    @property
    def voices_file(self) -> Path:
        return self._named("voices", "voices/voices.json")

    @property
    def speaker_file(self) -> Path:
        return self._named("speaker_embedding", "speaker/model.safetensors")

    @property
    def decoder_file(self) -> Path:
        return self.root / DECODER_FILE

    @property
    def student_file(self) -> Path | None:
        name = self.options.decoder
        return None if name == "default" else self.folder / str(self.config["decoders"][name])

    @cached_property
    def encoders(self) -> str:
        """Identifies the networks that turn a clip into a voice. A voice fits only the ones that made it."""
        hashes = [self._hashes.get(path, "") for path in (self.speaker_file, self.decoder_file)]
        return hashlib.sha256(" ".join([*hashes, self.options.decoder]).encode()).hexdigest()

    def sources(self, *paths: Path) -> list[str]:
        """Identifies files to the disk cache."""
        return [f"{self._hashes.get(path)} {fingerprint(path)}" for path in paths]

    @cached_property
    def _hashes(self) -> dict[Path, str]:
        return {path: file.sha256 for _, file, path in self.pins.select(self.root, self.options.extras)}

    def _named(self, key: str, default: str) -> Path:
        return self.folder / str(self.config.get(key, default))
