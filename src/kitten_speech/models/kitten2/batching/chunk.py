"""One passage's work as a coroutine, which the scheduler advances a little at a time.

It is a greenlet and not a generator because it also pauses deep inside the audio decoder, which may be kittenml's.
"""

import enum
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from greenlet import getcurrent, greenlet

from kitten_speech.core.job import Job, Poll
from kitten_speech.engine.base import Audio
from kitten_speech.engine.rng import Rng, global_rng_released
from kitten_speech.models.kitten2.codec.base import Result
from kitten_speech.models.kitten2.lm.batched import BatchedLM, Needed, Sequence
from kitten_speech.models.kitten2.lm.prompt import Prompt
from kitten_speech.models.kitten2.lm.sampler import Settings
from kitten_speech.models.kitten2.synthesis import Stages

SLICE_S = 0.05  # how long a prompt or an audio decode runs before the scheduler looks again


class Phase(enum.Enum):
    """What a chunk needs next. The values are the names of the stages in a job's timings."""

    PROMPT = "prompt"
    TOKENS = "tokens"
    AUDIO = "audio"
    DONE = "done"


class _Overtaken(Exception):
    """Another chunk has finished the prefix that this one was computing."""


class Chunk:
    def __init__(
        self, lm: BatchedLM[Any], speak: Callable[[Stages], Iterator[Audio]], rng: Rng, expected_tokens: float, job: Job
    ) -> None:
        self.rng = rng
        self.job = job
        self.phase = Phase.PROMPT
        self.computes_prefix = False  # it has paused in the part of its prompt that describes a new voice
        self.sequence: Sequence | None = None  # while it makes tokens
        self.audio_tokens = 0  # in the phase AUDIO: the size of the decode that waits or is under way
        self.decoding = False  # that decode has begun, and holds its activations
        self.output: deque[Audio] = deque()
        self._lm = lm
        self._speak = speak
        self._expected_tokens = expected_tokens
        self._has_spoken = False
        self._coroutine = greenlet(self._run)
        self._should_pause: Callable[[], bool] = lambda: False

    @property
    def tokens_left(self) -> float:
        """Estimate the tokens that are left from the length of its text."""
        return self._expected_tokens - (len(self.sequence.tokens) if self.sequence else 0)

    @property
    def can_run_ahead(self) -> bool:
        """Tell whether it has tokens to make while its own audio is decoded. Its first audio keeps all the threads."""
        return self._has_spoken and self.sequence is not None and not self.sequence.finished

    def resume(self, should_pause: Callable[[], bool] | None = None) -> None:
        """Work for one slice, or until `should_pause`. In the phase TOKENS, the caller first steps `sequence`."""
        slice_end = time.perf_counter() + SLICE_S
        self._should_pause = should_pause or (lambda: time.perf_counter() >= slice_end)
        self._coroutine.switch()

    def close(self) -> None:
        """Unwind the work that is paused, which frees its memory."""
        self._coroutine.throw()
        self.sequence = None

    # The rest runs inside the coroutine. `tokens` and `audio` make a chunk the `Stages` of its own passage.

    def tokens(self, prompt: Prompt, settings: Settings, budget: int, needed: Needed) -> Iterator[int]:
        self.phase = Phase.PROMPT
        self._compute_prefix(prompt)
        self.sequence = self._lm.start(prompt, settings, budget, self.rng, self._poll)
        tokens, yielded = self.sequence.tokens, 0
        while self.sequence is not None or yielded < len(tokens):
            if self.sequence is not None and self.sequence.finished:
                self.sequence = None  # which frees its keys and values
            elif yielded < len(tokens):
                yield tokens[yielded]
                yielded += 1
            elif self.sequence is not None:
                self.phase = Phase.TOKENS
                self.sequence.awaited = yielded + needed()
                self._pause()  # the engine steps the sequence meanwhile

    def audio(self, tokens: int, decode: Callable[[Poll], Result]) -> Result:
        self.phase = Phase.AUDIO
        self.audio_tokens = tokens
        self._pause()
        self.decoding = True
        result = decode(self._poll)
        self.decoding = False
        return result

    def _compute_prefix(self, prompt: Prompt) -> None:
        def poll() -> None:
            self.computes_prefix = True
            self._poll()
            if prompt in self._lm.prefixes:
                raise _Overtaken

        with suppress(_Overtaken):
            self._lm.prefix(prompt, poll)
        self.computes_prefix = False

    def _run(self) -> None:
        for audio in self._speak(self):
            self.output.append(audio)
            self._has_spoken = True
        self.phase = Phase.DONE

    def _poll(self) -> None:
        self.job.check()
        if self._should_pause():
            self._pause()

    def _pause(self) -> None:
        scheduler = getcurrent().parent
        assert scheduler is not None
        with global_rng_released():
            scheduler.switch()
