"""Makes voices from clips. A built-in one is made once, and kept in memory and in the disk cache."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from kitten_speech.core.job import Poll, never_cancelled
from kitten_speech.hub.cache import cached
from kitten_speech.hub.tensor_file import release_mapped_pages
from kitten_speech.models.kitten2.device import numerics, return_freed_memory
from kitten_speech.models.kitten2.libraries import release_library_pages
from kitten_speech.models.kitten2.upstream import child
from kitten_speech.models.kitten2.voice.conditioning import Conditioning
from kitten_speech.models.kitten2.weights.checkpoint import Checkpoint
from kitten_speech.voices.voice import Voice

if TYPE_CHECKING:
    from kitten_speech.models.kitten2.upstream.networks import ReferenceCodec

# Where this is imported anyway, a child process would save nothing.
UPSTREAM = "kitten_speech.models.kitten2.upstream.networks"


class _Place(NamedTuple):
    """Where the engine runs. A voice's bits depend on it, and must be those that kittenml gets there."""

    threads: int
    gpu: int | None


class Voices:
    def __init__(self, checkpoint: Checkpoint, device: str, encoders: "ReferenceCodec | None") -> None:
        """Start with no voices. Without `encoders`, those are loaded for each new voice, since they take 0.9 GB."""
        self._checkpoint = checkpoint
        self._device = device
        self._encoders = encoders
        self._prepared: dict[str, Conditioning] = {}  # 170 kB each

    def conditioning(self, name: str, cloned: Voice | None, poll: Poll) -> Conditioning:
        """Return the conditioning of `cloned` if there is one, or else that of the built-in voice `name`."""
        if cloned is not None:
            return Conditioning.of(cloned, self._checkpoint.encoder_id)
        return self.built_in(name, poll)

    def built_in(self, name: str, poll: Poll) -> Conditioning:
        if name not in self._prepared:
            self._prepared[name] = Conditioning.of(self._from_disk(name, poll), self._checkpoint.encoder_id, name)
        return self._prepared[name]

    def encode(self, clip: Path, transcript: str, poll: Poll, precomputed: dict[str, Any] | None = None) -> Voice:
        """Make a voice from a clip.

        `precomputed` holds what the checkpoint has worked out already for a built-in voice.
        """
        poll()
        try:
            if self._encoders is not None:
                return self._encoders.encode(clip, transcript, precomputed, poll)
            # Nothing else runs until the voice is made, so the encoders can have the room of the other weights.
            return_freed_memory()
            release_mapped_pages()
            release_library_pages()
            gpu = torch.cuda.current_device() if self._device == "cuda" else None
            place = _Place(torch.get_num_threads(), gpu)
            encode = partial(_encode, self._checkpoint, place, clip, transcript, precomputed)
            if UPSTREAM in sys.modules or not child.available():
                return encode(poll)
            return child.call(partial(encode, never_cancelled), poll)
        finally:
            return_freed_memory()

    def _from_disk(self, name: str, poll: Poll) -> Voice:
        checkpoint = self._checkpoint
        entry = self._checkpoint.voices[name]
        clip = checkpoint.voices_file.parent / entry["reference"]
        artifacts = checkpoint.voices_file.parent / entry["artifacts"]
        sources = checkpoint.cache_sources(clip, artifacts, checkpoint.decoder_file)
        sources += [entry["transcript"], checkpoint.encoder_id]

        def write(path: Path) -> None:
            with np.load(artifacts) as precomputed:
                path.write_bytes(self.encode(clip, entry["transcript"], poll, dict(precomputed)).to_bytes())

        with cached(f"voice {clip.resolve()} {name} {numerics(self._device)}", sources, write) as path:
            return Voice.from_bytes(path.read_bytes(), f"the built-in voice {name}")


def _encode(
    checkpoint: Checkpoint, place: _Place, clip: Path, transcript: str, precomputed: dict[str, Any] | None, poll: Poll
) -> Voice:
    """Load the encoders and make one voice."""
    from kitten_speech.models.kitten2.upstream.networks import ReferenceCodec

    if checkpoint.options.threads or place.threads != torch.get_num_threads():
        torch.set_num_threads(place.threads)
    release_library_pages()
    try:
        if place.gpu is None:
            return ReferenceCodec(checkpoint, "cpu", encoders_only=True).encode(clip, transcript, precomputed, poll)
        torch.cuda.set_device(place.gpu)
        return ReferenceCodec(checkpoint, "cuda").encode(clip, transcript, precomputed, poll)
    finally:
        return_freed_memory()
