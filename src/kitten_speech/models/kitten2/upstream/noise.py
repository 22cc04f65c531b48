"""The noise of kittenml's audio decoder, drawn from torch's generators as it draws it."""

import math

import torch

from kitten_speech.engine.rng import Rng
from kitten_speech.models.kitten2.codec.base import FRAMES_PER_TOKEN, LOOKAHEAD, MELS, SAMPLES_PER_FRAME, Floats
from kitten_speech.models.kitten2.codec.source import HARMONICS
from kitten_speech.models.kitten2.voice.conditioning import Conditioning


def draw_decoder_noise(voice: Conditioning, codes: int, rng: Rng) -> tuple[Floats, Floats, Floats]:
    """Draw for a chunk of this many codes: the flow's noise with the prompt's, and each harmonic's phase and hiss."""
    own_frames = FRAMES_PER_TOKEN * (codes + LOOKAHEAD)
    own = _normal(rng, MELS, own_frames)
    noise = _normal(rng, MELS, FRAMES_PER_TOKEN * len(voice.prompt_tokens) + own_frames)
    noise[:, -own_frames:] = own

    half_turn = torch.tensor(math.pi)
    phases = torch.rand(HARMONICS, generator=rng.cpu) * (2 * half_turn) - half_turn
    phases[0] = 0
    samples = (noise.shape[1] - len(voice.prompt_mel)) * SAMPLES_PER_FRAME
    hiss = _normal(rng, HARMONICS, samples)
    _normal(rng, samples)  # which kittenml throws away
    return noise.T.cpu().numpy(), phases.numpy(), hiss.cpu().numpy()


def _normal(rng: Rng, *shape: int) -> torch.Tensor:
    return torch.randn(shape, generator=rng.device, device=rng.device.device)
