"""Notices that a built-in voice's file has changed, which the model's pins do not show."""

from functools import cache
from pathlib import Path
from typing import Any

from kitten_speech.batch.manifest import Row
from kitten_speech.batch.results import Result
from kitten_speech.models.family import ModelConfig
from kitten_speech.system.files import sha256


class VoiceFiles:
    """`known` has the hashes that the resume key stands for. A file that has its known hash needs no other record."""

    def __init__(self, model: ModelConfig[Any], known: dict[Path, str]) -> None:
        self._known = known
        self._files_of = cache(lambda voice: model.family.voice_files(model.root, model.options, voice))
        self._sha256 = cache(sha256)

    def hashes(self, row: Row) -> dict[str, str]:
        """Return what a row's result records of its voices."""
        return {path.name: self._sha256(path) for path in self._unknown(row)}

    def unchanged(self, row: Row, result: Result, audio: Path) -> bool:
        if "voice_files" in result:
            return bool(result["voice_files"] == self.hashes(row))
        # An earlier release recorded nothing, so only the files' times can tell.
        return all(path.stat().st_mtime <= audio.stat().st_mtime for path in self._unknown(row))

    def _unknown(self, row: Row) -> list[Path]:
        voices = [row.prepared.voice, *row.prepared.named_voices.values()]
        paths = [path for voice in voices if not voice.cloned for path in self._files_of(voice.name)]
        return [path for path in paths if self._sha256(path) != self._known.get(path)]
