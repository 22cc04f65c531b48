"""Decodes a chunk while its tokens are still coming, a commit at a time. This is the exception `stream_policy`."""

from collections.abc import Sequence

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Poll
from kitten_speech.engine.rng import Rng
from kitten_speech.models.kitten2.codec import base
from kitten_speech.models.kitten2.codec.base import FRAMES_PER_TOKEN, LOOKAHEAD, MELS, SILENCE_TOKEN, Codec, Schedule
from kitten_speech.models.kitten2.codec.commit_plan import commit_ends
from kitten_speech.models.kitten2.codec.vocoder_stream import VocoderStream
from kitten_speech.models.kitten2.voice.conditioning import Conditioning

MOST_SKIPPED_TOKENS = 48


def skipped_silence(codes: Sequence[int]) -> int:
    """Return how many of its first codes a stream leaves out: its opening silence, but for one code as a lead-in."""
    silence = next((index for index, code in enumerate(codes) if code != SILENCE_TOKEN), 0)
    return min(max(silence - 1, 0), MOST_SKIPPED_TOKENS)


class ChunkStream:
    """One chunk's commits. Each method that takes `codes` takes all of the chunk's so far."""

    def __init__(
        self, codec: Codec, voice: Conditioning, policy: str, rng: Rng, schedule: Schedule, device: str = "cpu"
    ) -> None:
        self._rng = rng
        self._flow = codec.causal_flow(voice, schedule)
        self._vocoder = VocoderStream(codec, rng)
        self._ends = commit_ends(policy, len(voice.prompt_tokens), device)
        self._next_end = next(self._ends)
        self._noise = np.zeros((0, MELS), np.float32)  # of the committed frames
        self._first_frame = base.spare_frames(voice)

    def ready(self, codes: Sequence[int]) -> bool:
        """Return whether the next commit has its tokens."""
        return self.missing(codes) <= 0

    def missing(self, codes: Sequence[int]) -> int:
        """Return how many more tokens the next commit needs, at the least."""
        missing = self._next_end + LOOKAHEAD - (len(codes) - skipped_silence(codes))
        has_speech = any(code != SILENCE_TOKEN for code in codes)  # until then, it is open how many are skipped
        return missing if has_speech else max(missing, 1)

    def pending(self, codes: Sequence[int]) -> int:
        """Return how many tokens have not been decoded yet."""
        return len(codes) - skipped_silence(codes) - len(self._noise) // FRAMES_PER_TOKEN

    def commit(self, codes: Sequence[int], poll: Poll) -> Samples:
        """Return the audio of the commit that is ready."""
        end, self._next_end = self._next_end, next(self._ends)
        mel = self._next_mel(codes[skipped_silence(codes) :][: end + LOOKAHEAD], end, poll)
        return self._vocoder.add(mel, poll)

    def finish(self, codes: Sequence[int], poll: Poll) -> Samples:
        """Return the audio of all the tokens that are left."""
        codes = base.pad_with_silence(codes[skipped_silence(codes) :])
        return self._vocoder.add(self._next_mel(codes, len(codes), poll), poll, final=True)

    def _next_mel(self, codes: Sequence[int], end: int, poll: Poll) -> base.Floats:
        start = max(len(self._noise), self._first_frame)
        self._noise = np.concatenate([self._noise, self._rng.normal(FRAMES_PER_TOKEN * end - len(self._noise), MELS)])
        return self._flow(codes, self._noise, start, poll)
