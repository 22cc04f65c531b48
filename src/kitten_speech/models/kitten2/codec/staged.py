"""The stages of audio_decode=tuned that a CPU and a GPU share. Each supplies its own way to run the two networks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Poll
from kitten_speech.engine.rng import Rng
from kitten_speech.models.kitten2.codec import base, flow, vocoder
from kitten_speech.models.kitten2.codec.base import SAMPLES_PER_FRAME
from kitten_speech.models.kitten2.codec.layers import CodecLayers
from kitten_speech.models.kitten2.codec.vocoder import REACH_FRAMES
from kitten_speech.models.kitten2.voice.conditioning import Conditioning

# The most frames that the vocoder makes at once, so that its activations fit the CPU's cache and memory stays flat.
WINDOW_FRAMES = 256


class StagedCodec(ABC):
    """A `Codec` on our own definitions of the networks."""

    def __init__(self, net: CodecLayers) -> None:
        self.net = net
        weight, bias = net.plain("mel2wav.m_source.l_linear")
        self.mixer = weight.clone(), bias.clone()  # aligned as kittenml's are, which a BLAS's sums depend on
        self.device = weight.device

    @abstractmethod
    def _run_flow(self, tokens: Tensor, voice: Tensor, noise: Tensor, poll: Poll) -> Tensor:
        """The result of `flow.network`."""

    @abstractmethod
    def _run_vocoder(self, mel: Tensor, source: Tensor, poll: Poll) -> Tensor:
        """The result of `vocoder.network`."""

    def decode(self, voice: Conditioning, codes: Sequence[int], rng: Rng, poll: Poll) -> Samples:
        codes = base.pad_with_silence(codes)
        noise = base.flow_noise(voice, len(codes), rng).to(self.device)
        mel = self.flow(voice, codes, noise, poll)
        phases, hiss = (each.to(self.device) for each in base.source_noise(mel.shape[1], rng))
        source, _ = base.source(self.pitch(mel), phases, hiss, self.mixer)
        del hiss  # nine times the audio's size
        return base.fade_in(self.vocode(mel, source, poll)).cpu().numpy()

    def flow(self, voice: Conditioning, codes: Sequence[int], noise: Tensor, poll: Poll) -> Tensor:
        tokens = torch.tensor([*voice.prompt_tokens.tolist(), *codes], device=self.device)
        description = flow.describe_voice(self.net, voice, noise.shape[1], self.device)
        mel = self._run_flow(tokens, description, noise.T, poll)
        return mel[len(voice.prompt_mel) :].T.contiguous()

    def pitch(self, mel: Tensor) -> Tensor:
        return vocoder.pitch(self.net, mel)

    def vocode(self, mel: Tensor, source: Tensor, poll: Poll) -> Tensor:
        """Works in windows of equal size. Each also gets the frames that its samples depend on, so there is no seam."""
        frames = mel.shape[1]
        window_count = math.ceil(frames / WINDOW_FRAMES)
        size = math.ceil(frames / window_count)
        pieces = []
        for start in range(0, frames, size):
            low, high = max(start - REACH_FRAMES, 0), start + size + REACH_FRAMES
            wave = self._run_vocoder(mel[:, low:high].T, source[_samples(low, high)], poll)
            margin = start - low
            pieces.append(wave[_samples(margin, margin + size)])
        return torch.cat(pieces)


def _samples(first_frame: int, end_frame: int) -> slice:
    return slice(first_frame * SAMPLES_PER_FRAME, end_frame * SAMPLES_PER_FRAME)
