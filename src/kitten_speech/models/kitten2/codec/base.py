"""The audio decoder's stages, and the parts between them that all implementations share."""

import math
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Poll
from kitten_speech.engine.rng import Rng
from kitten_speech.models.kitten2.codec.precision import default_precision
from kitten_speech.models.kitten2.voice.conditioning import Conditioning

MELS = 80
FRAMES_PER_TOKEN = 2
FRAMES_PER_SECOND = 50
SAMPLES_PER_FRAME = 480
SILENCE_TOKEN = 4299
LOOKAHEAD = 3  # tokens that the flow's first convolution sees ahead
HARMONICS = 9
VOICED_HZ = 10  # a frame of a lower pitch is unvoiced
SINE_AMPLITUDE = 0.1
VOICED_HISS = 0.003  # the noise's standard deviation beside the sines. Without them, it is a third of their amplitude


class Codec(Protocol):
    """Mels and noise are [MELS, frames]. A source signal is SAMPLES_PER_FRAME samples a frame."""

    device: torch.device
    mixer: tuple[Tensor, Tensor]  # the weight and bias that make one source of the harmonics

    def decode(self, voice: Conditioning, codes: Sequence[int], rng: Rng, poll: Poll) -> Samples:
        """Run all stages."""

    def flow(self, voice: Conditioning, codes: Sequence[int], noise: Tensor, poll: Poll) -> Tensor:
        """The mel of `codes`. `noise` covers the voice's prompt too."""

    def pitch(self, mel: Tensor) -> Tensor:
        """Each frame's pitch in hertz."""

    def vocode(self, mel: Tensor, source: Tensor, poll: Poll) -> Tensor:
        """The samples of `mel`, as many as those of `source`."""


def pad_with_silence(codes: Sequence[int]) -> list[int]:
    """Add the silence that the last tokens look ahead to."""
    return [*codes, *[SILENCE_TOKEN] * LOOKAHEAD]


def flow_noise(voice: Conditioning, tokens: int, rng: Rng) -> Tensor:
    """The flow's starting noise. It is drawn as kittenml draws it, so that a seed means the same to both."""
    own = rng.torch_normal(MELS, FRAMES_PER_TOKEN * tokens)
    noise = rng.torch_normal(MELS, FRAMES_PER_TOKEN * (len(voice.prompt_tokens) + tokens))
    noise[:, -own.shape[1] :] = own
    return noise


def source_noise(frames: int, rng: Rng) -> tuple[Tensor, Tensor]:
    """Each harmonic's first phase, and its hiss. They are drawn as kittenml draws them."""
    half_turn = torch.tensor(math.pi)
    phases = torch.rand(HARMONICS, 1, generator=rng.cpu) * (2 * half_turn) - half_turn
    phases = phases.to(rng.device.device)
    phases[0] = 0
    hiss = rng.torch_normal(HARMONICS, frames * SAMPLES_PER_FRAME)
    rng.torch_normal(frames * SAMPLES_PER_FRAME)  # which kittenml throws away
    return phases, hiss


def source(pitch: Tensor, phases: Tensor, hiss: Tensor, mixer: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    """Sines at the harmonics of the pitch where it is voiced, and noise elsewhere. Also returns the last phases."""
    hertz = pitch.repeat_interleave(SAMPLES_PER_FRAME)
    harmonics = hertz * torch.arange(1, HARMONICS + 1, device=pitch.device)[:, None]
    turns = harmonics.div_(FRAMES_PER_SECOND * SAMPLES_PER_FRAME).cumsum_(1)
    angles = turns.frac_().mul_(2 * math.pi).add_(phases)
    last_phases = angles[:, -1:] % (2 * math.pi)

    voiced = (hertz > VOICED_HZ).float()
    hiss_amplitude = voiced * VOICED_HISS + (1 - voiced) * SINE_AMPLITUDE / 3
    sines = angles.sin_().mul_(SINE_AMPLITUDE).mul_(voiced)
    waves = sines.add_(hiss_amplitude * hiss)
    with default_precision(pitch.device):
        signal = functional.linear(waves.T[None], *mixer).tanh().flatten()
    return signal, last_phases


def fade_in(wave: Tensor) -> Tensor:
    """20 ms of silence and 20 ms of fade hide the spill from the voice's prompt."""
    wave[:SAMPLES_PER_FRAME] *= 0
    ramp = (torch.linspace(math.pi, 0, SAMPLES_PER_FRAME).cos() + 1) / 2
    wave[SAMPLES_PER_FRAME : 2 * SAMPLES_PER_FRAME] *= ramp.to(wave.device)
    return wave
