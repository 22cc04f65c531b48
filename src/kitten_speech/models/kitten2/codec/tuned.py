"""audio_decode=tuned on a CPU: the same decoder as kittenml's, on the C kernel."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from kitten_speech.core.job import Poll
from kitten_speech.hub.derived import derived
from kitten_speech.models.kitten2.codec import flow, vocoder
from kitten_speech.models.kitten2.codec.cpu_layers import CpuLayers
from kitten_speech.models.kitten2.codec.repack import repack
from kitten_speech.models.kitten2.codec.staged import StagedCodec
from kitten_speech.models.kitten2.codec.weights import reading


class TunedCodec(StagedCodec):
    net: CpuLayers

    def __init__(self, path: Path, sources: Sequence[str]) -> None:
        with reading(path):
            weights = derived(f"decoder {path.resolve()}", sources, lambda: repack(path))
            super().__init__(CpuLayers(weights))

    def _run_flow(self, tokens: Tensor, voice: Tensor, noise: Tensor, poll: Poll) -> Tensor:
        return flow.network(self.net, tokens, voice, noise, poll)

    def _run_vocoder(self, mel: Tensor, source: Tensor, poll: Poll) -> Tensor:
        return vocoder.network(self.net, mel, source, poll)
