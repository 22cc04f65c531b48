"""Makes voices from clips. The built-in ones are made once and kept in the disk cache."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kitten_speech.engines.kitten2.checkpoint import Checkpoint
from kitten_speech.engines.kitten2.device import numerics, return_freed_memory
from kitten_speech.engines.kitten2.seed import aside
from kitten_speech.job import Job
from kitten_speech.models.cache import cached
from kitten_speech.models.voice import Voice

if TYPE_CHECKING:
    from kitten_speech.engines.kitten2.upstream import ReferenceCodec


class Voices:
    def __init__(self, checkpoint: Checkpoint, device: str, encoders: "ReferenceCodec | None") -> None:
        """Without `encoders`, they are loaded for each new voice and dropped again: they are half a gigabyte."""
        self._checkpoint, self._device, self._encoders = checkpoint, device, encoders

    def built_in(self, name: str, job: Job) -> Voice:
        checkpoint, entry = self._checkpoint, self._checkpoint.voices[name]
        clip, known = (checkpoint.voices_file.parent / entry[key] for key in ("reference", "artifacts"))
        sources = [*checkpoint.sources(clip, known, checkpoint.decoder_file), entry["transcript"], checkpoint.encoders]

        def write(path: Path) -> None:
            with np.load(known) as arrays:
                path.write_bytes(self.make(clip, entry["transcript"], job, dict(arrays)).to_bytes())

        with cached(f"voice {clip.resolve()} {name} {numerics(self._device)}", sources, write) as path:
            return Voice.from_bytes(path.read_bytes(), f"the built-in voice {name}")

    def make(self, clip: Path, transcript: str, job: Job, known: dict[str, Any] | None = None) -> Voice:
        from kitten_speech.engines.kitten2.upstream import ReferenceCodec

        job.check()
        try:
            with aside():
                if self._encoders:
                    return self._encoders.voice(clip, transcript, known, job)
                return ReferenceCodec(self._checkpoint, self._device, encoders_only=True).voice(
                    clip, transcript, known, job
                )
        finally:
            return_freed_memory()
