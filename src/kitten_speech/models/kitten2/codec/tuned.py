"""audio_decode=tuned on a CPU: the same decoder as kittenml's, on NumPy and the C kernel."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from kitten_speech.hub.derived import derived
from kitten_speech.kernels import native
from kitten_speech.models.kitten2.codec.cached_flow import Arrays
from kitten_speech.models.kitten2.codec.cpu_layers import CpuLayers
from kitten_speech.models.kitten2.codec.repack import repack
from kitten_speech.models.kitten2.codec.staged import StagedCodec
from kitten_speech.models.kitten2.codec.weights import reading
from kitten_speech.models.kitten2.voice.conditioning import Conditioning

LAYOUT = "layout 2"  # of the repacked weights and of a voice's blocks. The disk cache keeps none of another


class TunedCodec(StagedCodec):
    net: CpuLayers

    def __init__(self, path: Path, sources: Sequence[str], threads: int | None) -> None:
        sources = [*sources, LAYOUT]
        with reading(path):
            weights = derived(f"decoder {path.resolve()}", sources, lambda: repack(path))
            super().__init__(CpuLayers(weights, native.runtime(threads)), partial(_blocks_from_disk, path, sources))


def _blocks_from_disk(path: Path, sources: Sequence[str], voice: Conditioning, compute: Callable[[], Arrays]) -> Arrays:
    slot = f"flow blocks {path.resolve()} {voice.built_in_voice}"
    return derived(slot, [*sources, voice.digest, np.__version__], compute)  # NumPy draws the prompt's noise
