"""Decodes a chunk while its tokens are still coming. This is the exception `stream_policy`.

Each window runs the flow again, on the same noise, over the newest tokens and some before them. Frames are settled
once a window has kept them: the vocoder sees the same settled frames and one unbroken source signal on both sides
of every seam, so there is nothing to click.
"""

from collections.abc import Iterator
from itertools import count

import torch
from torch import Tensor

from kitten_speech.audio.wav import Samples
from kitten_speech.engines.kitten2.codec import base
from kitten_speech.engines.kitten2.codec.base import FRAMES_PER_TOKEN, LOOKAHEAD, SAMPLES_PER_FRAME, Codec
from kitten_speech.engines.kitten2.codec.vocoder import REACH_FRAMES
from kitten_speech.job import Job
from kitten_speech.models.voice import Voice

FIRST_TOKENS = 25
FIXED_TOKENS = 50
LARGEST_TOKENS = 200
CONTEXT_TOKENS = 50  # before a window; bounding it keeps the cost linear in the chunk's length
BLEND_FRAMES = 2  # of a window's look-ahead, faded into the next window's first frames
PITCH_REACH = 5


def window_sizes(policy: str) -> Iterator[int]:
    """grow starts sooner and costs less in all; fixed delivers evenly."""
    return (min(FIRST_TOKENS << min(n, 8), LARGEST_TOKENS) if policy == "grow" else FIXED_TOKENS for n in count())


class Windows:
    def __init__(self, codec: Codec, voice: Voice, policy: str, budget: int, job: Job) -> None:
        self._codec, self._voice, self._job, self._sizes = codec, voice, job, window_sizes(policy)
        self._prompt = FRAMES_PER_TOKEN * len(voice.prompt_tokens)
        # A generator of its own leaves the tokens' random stream alone. Its seed comes from that stream's state.
        with torch.random.fork_rng(devices=[]):
            self._random = torch.Generator().manual_seed(int(torch.randint(2**62, ())))
        self._noise = self._normal(base.MELS, self._prompt + FRAMES_PER_TOKEN * (budget + LOOKAHEAD))
        self._phases = (torch.rand(base.HARMONICS, 1, generator=self._random) * 2 * torch.pi).to(codec.device)
        self._phases[0] = 0
        self.mel = self._tentative = self._noise[:, :0]
        self._source = self._noise[0, :0]
        self._codes: list[int] = []
        self._due, self._emitted = next(self._sizes), 0

    def push(self, code: int) -> Samples | None:
        self._codes.append(code)
        if len(self._codes) < self._due + LOOKAHEAD:
            return None
        settled, self._due = self._due, self._due + next(self._sizes)
        return self._advance(self._codes, FRAMES_PER_TOKEN * settled, last=False)

    def finish(self) -> Samples:
        """The rest. Leaves torch's generator where decoding the chunk whole would, so later tokens are the same."""
        codes = base.closed(self._codes)
        samples = self._advance(codes, FRAMES_PER_TOKEN * len(codes), last=True)
        base.flow_noise(self._voice, len(codes), self._codec.device)
        base.source_noise(self.mel.shape[1], self._codec.device)
        return samples

    def _advance(self, codes: list[int], frames: int, *, last: bool) -> Samples:
        self._extend_mel(codes, frames)
        self._extend_source(frames if last else frames - PITCH_REACH)
        known = len(self._source) // SAMPLES_PER_FRAME
        low, end = max(self._emitted - REACH_FRAMES, 0), known if last else known - REACH_FRAMES
        wave = self._codec.vocode(self.mel[:, low:known], self._source[low * SAMPLES_PER_FRAME :], self._job)
        wave = wave[(self._emitted - low) * SAMPLES_PER_FRAME : (end - low) * SAMPLES_PER_FRAME].clone()
        wave, self._emitted = wave if self._emitted else base.fade_in(wave), end
        return wave.cpu().numpy()

    def _extend_mel(self, codes: list[int], frames: int) -> None:
        have = self.mel.shape[1]
        first = max(have // FRAMES_PER_TOKEN - CONTEXT_TOKENS, 0)
        offset = FRAMES_PER_TOKEN * first
        own = self._noise[:, self._prompt + offset : self._prompt + FRAMES_PER_TOKEN * len(codes)]
        mel = self._codec.flow(
            self._voice, codes[first:], torch.cat([self._noise[:, : self._prompt], own], 1), self._job
        )
        new, blend = mel[:, have - offset : frames - offset].clone(), self._tentative.shape[1]
        share = torch.arange(1, blend + 1, device=mel.device) / (blend + 1)
        new[:, :blend] = self._tentative.lerp(new[:, :blend], share)
        self.mel, self._tentative = torch.cat([self.mel, new], 1), mel[:, frames - offset :][:, :BLEND_FRAMES]

    def _extend_source(self, frames: int) -> None:
        have = len(self._source) // SAMPLES_PER_FRAME
        low = max(have - PITCH_REACH, 0)
        pitch = self._codec.pitch(self.mel[:, low:])[have - low : frames - low]
        hiss = self._normal(base.HARMONICS, len(pitch) * SAMPLES_PER_FRAME)
        source, self._phases = base.source(pitch, self._phases, hiss, self._codec.mixer)
        self._source = torch.cat([self._source, source])

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._random).to(self._codec.device)
