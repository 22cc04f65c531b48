"""audio_decode=tuned: the same decoder as kittenml's, on the C kernel."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from torch import Tensor

from kitten_speech.audio.wav import Samples
from kitten_speech.engines.kitten2.codec import base, flow, vocoder
from kitten_speech.engines.kitten2.codec.layers import Layers
from kitten_speech.engines.kitten2.codec.repack import repack
from kitten_speech.engines.kitten2.conditioning import Conditioning
from kitten_speech.engines.kitten2.derived import derived
from kitten_speech.engines.kitten2.rng import Rng
from kitten_speech.errors import LoadError
from kitten_speech.job import Poll


class TunedCodec:
    device = torch.device("cpu")

    def __init__(self, path: Path, sources: Sequence[str]) -> None:
        try:
            self.net = Layers(derived(f"decoder {path.resolve()}", sources, lambda: repack(path)))
            weight, bias = self.net.plain("mel2wav.m_source.l_linear")
        except (SafetensorError, KeyError) as error:
            raise LoadError(f"audio_decode tuned cannot read {path}: {error}. Fetch it again.") from None
        self.mixer = weight.clone(), bias.clone()  # aligned as kittenml's are, which a BLAS's sums depend on

    def decode(self, voice: Conditioning, codes: Sequence[int], rng: Rng, poll: Poll) -> Samples:
        codes = base.pad_with_silence(codes)
        mel = self.flow(voice, codes, base.flow_noise(voice, len(codes), rng), poll)
        source, _ = base.source(self.pitch(mel), *base.source_noise(mel.shape[1], rng), self.mixer)
        return base.fade_in(self.vocode(mel, source, poll)).numpy()

    def flow(self, voice: Conditioning, codes: Sequence[int], noise: Tensor, poll: Poll) -> Tensor:
        return flow.flow(self.net, voice, codes, noise, poll)

    def pitch(self, mel: Tensor) -> Tensor:
        return vocoder.pitch(self.net, mel)

    def vocode(self, mel: Tensor, source: Tensor, poll: Poll) -> Tensor:
        return vocoder.vocode(self.net, mel, source, poll)
