"""Decodes a chunk while its tokens are still coming. This is the exception `stream_policy`.

Each window runs the flow again, on the same noise, over the newest tokens and some before them. Frames are settled
once a window has kept them: the vocoder sees the same settled frames and one unbroken source signal on both sides
of every seam, so there is nothing to click.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Poll
from kitten_speech.engine.rng import Rng
from kitten_speech.models.kitten2.codec import base
from kitten_speech.models.kitten2.codec.base import FRAMES_PER_TOKEN, LOOKAHEAD, SAMPLES_PER_FRAME, Codec
from kitten_speech.models.kitten2.codec.vocoder import REACH_FRAMES
from kitten_speech.models.kitten2.voice.conditioning import Conditioning

# In tokens. Each window can be made while the one before it plays, wherever the stream's RTF is under 0.8.
GROWING_TOKENS = (30, 22, 26, 32, 40, 50, 64, 80, 100, 125, 160)
LARGEST_TOKENS = 200
FIXED_TOKENS = 50
# The voice's prompt is 250 tokens, and would be most of a small window's work. `grow` gives those only its end.
LEAST_PROMPT_TOKENS = 60
PROMPT_PER_TOKEN = 2
CONTEXT_TOKENS = 50  # before a window; bounding it keeps the cost linear in the chunk's length
BLEND_FRAMES = 2  # of a window's look-ahead, faded into the next window's first frames
PITCH_REACH = 5  # how far a frame's pitch looks to each side


def window_sizes(policy: str) -> Iterator[int]:
    """Each window's size in tokens. `grow` starts sooner and costs less in all; `fixed` delivers evenly."""
    if policy == "fixed":
        return itertools.repeat(FIXED_TOKENS)
    return itertools.chain(GROWING_TOKENS, itertools.repeat(LARGEST_TOKENS))


class Windows:
    """One chunk's windows. Each method that takes `codes` takes all of the chunk's so far."""

    def __init__(self, codec: Codec, voice: Conditioning, policy: str, budget: int, rng: Rng) -> None:
        self._codec, self._voice, self._rng = codec, voice, rng
        self._policy = policy
        self._sizes = window_sizes(policy)
        self._prompt_frames = FRAMES_PER_TOKEN * len(voice.prompt_tokens)
        self._generator = rng.branch()  # so that the windows' noise does not change the tokens
        self._noise = self._normal(base.MELS, self._prompt_frames + FRAMES_PER_TOKEN * (budget + LOOKAHEAD))
        phases = torch.rand(base.HARMONICS, 1, generator=self._generator) * 2 * torch.pi
        self._phases = phases.to(codec.device)
        self._phases[0] = 0
        self.mel = self._noise[:, :0]  # the settled frames
        self._tentative = self.mel  # the frames after those, as the last window saw them
        self._source = self._noise[0, :0]
        self._window_size = self._window_end = next(self._sizes)  # in tokens
        self._emitted_frames = 0

    def ready(self, codes: list[int]) -> bool:
        """Whether the next window can be decoded."""
        return len(codes) >= self._window_end + LOOKAHEAD

    def pending(self, codes: list[int]) -> int:
        """How many tokens have not been decoded yet."""
        return len(codes) - self.mel.shape[1] // FRAMES_PER_TOKEN

    def decode(self, codes: list[int], poll: Poll) -> Samples:
        """The audio of the window that is ready."""
        frames = FRAMES_PER_TOKEN * self._window_end
        self._extend_mel(codes, frames, poll)
        self._window_size = next(self._sizes)
        self._window_end += self._window_size
        self._extend_source(frames - PITCH_REACH)
        return self._vocode(frames - PITCH_REACH - REACH_FRAMES, poll)

    def finish(self, codes: list[int], poll: Poll) -> Samples:
        """The audio of all the tokens that are left."""
        codes = base.pad_with_silence(codes)
        frames = FRAMES_PER_TOKEN * len(codes)
        self._extend_mel(codes, frames, poll)
        self._extend_source(frames)
        # Draw what decoding the chunk whole would, so that later chunks get the same tokens.
        base.flow_noise(self._voice, len(codes), self._rng)
        base.source_noise(self.mel.shape[1], self._rng)
        return self._vocode(frames, poll)

    def _extend_mel(self, codes: list[int], frames: int, poll: Poll) -> None:
        """Run the flow, and settle the mel up to `frames`."""
        settled = self.mel.shape[1]
        first_token = max(settled // FRAMES_PER_TOKEN - CONTEXT_TOKENS, 0)
        first_frame = FRAMES_PER_TOKEN * first_token
        voice = self._window_voice()
        noise = self._window_noise(voice, first_frame, FRAMES_PER_TOKEN * len(codes))
        mel = self._codec.flow(voice, codes[first_token:], noise, poll)

        start, end = settled - first_frame, frames - first_frame  # of the new frames, within `mel`
        new = mel[:, start:end].clone()
        blended = self._tentative.shape[1]
        share = torch.arange(1, blended + 1, device=mel.device) / (blended + 1)
        new[:, :blended] = self._tentative.lerp(new[:, :blended], share)
        self.mel = torch.cat([self.mel, new], 1)
        self._tentative = mel[:, end : end + BLEND_FRAMES]

    def _window_noise(self, voice: Conditioning, first_frame: int, end_frame: int) -> Tensor:
        """The noise of as much of the prompt as `voice` has, and then that of these frames of the chunk."""
        prompt_end = self._prompt_frames
        prompt_start = prompt_end - FRAMES_PER_TOKEN * len(voice.prompt_tokens)
        prompt_noise = self._noise[:, prompt_start:prompt_end]
        chunk_noise = self._noise[:, prompt_end + first_frame : prompt_end + end_frame]
        return torch.cat([prompt_noise, chunk_noise], 1)

    def _window_voice(self) -> Conditioning:
        """The voice, with as much of its prompt as the current window gets."""
        voice = self._voice
        left_out = len(voice.prompt_tokens) - max(LEAST_PROMPT_TOKENS, PROMPT_PER_TOKEN * self._window_size)
        if self._policy == "fixed" or left_out <= 0:
            return voice
        tokens = voice.prompt_tokens[left_out:]
        mel = voice.prompt_mel[FRAMES_PER_TOKEN * left_out :]
        return replace(voice, prompt_tokens=tokens, prompt_mel=mel)

    def _extend_source(self, frames: int) -> None:
        """Continue the source signal up to `frames`."""
        start = len(self._source) // SAMPLES_PER_FRAME
        low = max(start - PITCH_REACH, 0)
        pitch = self._codec.pitch(self.mel[:, low:])[start - low : frames - low]
        hiss = self._normal(base.HARMONICS, len(pitch) * SAMPLES_PER_FRAME)
        source, self._phases = base.source(pitch, self._phases, hiss, self._codec.mixer)
        self._source = torch.cat([self._source, source])

    def _vocode(self, end: int, poll: Poll) -> Samples:
        """The samples of the frames from those already emitted up to `end`."""
        start = self._emitted_frames
        self._emitted_frames = end
        low, high = max(start - REACH_FRAMES, 0), len(self._source) // SAMPLES_PER_FRAME
        wave = self._codec.vocode(self.mel[:, low:high], self._source[low * SAMPLES_PER_FRAME :], poll)
        wave = wave[(start - low) * SAMPLES_PER_FRAME : (end - low) * SAMPLES_PER_FRAME].clone()
        if start == 0:
            wave = base.fade_in(wave)
        return wave.cpu().numpy()

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator).to(self._codec.device)
