"""The block-causal flow of a stream. A finished block is computed once, and the voice's own blocks once a voice."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from kitten_speech.core.job import Poll
from kitten_speech.models.kitten2.codec import base
from kitten_speech.models.kitten2.codec.base import BLOCK_TOKENS, FRAMES_PER_TOKEN, LOOKAHEAD, Floats, Schedule
from kitten_speech.models.kitten2.codec.context import FlowCache
from kitten_speech.models.kitten2.codec.layers import Array
from kitten_speech.models.kitten2.voice.conditioning import Conditioning

KEPT_VOICES = 4  # in memory. On a CPU, one with a prompt of 10 s takes 113 MB, and on a GPU twice that

Arrays = Mapping[str, Array]
# Returns what the function makes for a built-in voice, now or in an earlier run.
Store = Callable[[Conditioning, Callable[[], Arrays]], Arrays]


class FlowRunner(Protocol):
    def flow_rows(
        self, voice: Conditioning, tokens: Sequence[int], noise: Floats, poll: Poll, cache: FlowCache
    ) -> Floats: ...


class CachedFlow:
    """A `CausalFlow` that goes on from `cache`. The open block is computed again at each commit."""

    def __init__(self, runner: FlowRunner, voice: Conditioning, cache: FlowCache) -> None:
        self._runner = runner
        self._voice = voice
        self.cache = cache
        self._prompt_noise = base.prompt_noise(voice)

    def __call__(self, codes: Sequence[int], noise: Floats, first_frame: int, poll: Poll) -> Floats:
        tokens = [*self._voice.prompt_tokens.tolist(), *codes]
        mel = self._runner.flow_rows(self._voice, tokens, np.concatenate([self._prompt_noise, noise]), poll, self.cache)
        return mel[len(mel) - (len(noise) - first_frame) :]

    def run_voice(self, poll: Poll) -> None:
        """Put the blocks that depend on the voice alone into the cache."""
        if end := BLOCK_TOKENS * voice_blocks(self._voice):
            tokens = self._voice.prompt_tokens[: end + LOOKAHEAD].tolist()
            self._runner.flow_rows(self._voice, tokens, self._prompt_noise[: FRAMES_PER_TOKEN * end], poll, self.cache)


def voice_blocks(voice: Conditioning) -> int:
    """Return how many blocks lie in the voice's prompt together with their look-ahead."""
    return max(len(voice.prompt_tokens) - LOOKAHEAD, 0) // BLOCK_TOKENS


class VoiceCaches:
    """Keeps the blocks of the voices that were streamed last. A cloned voice leaves nothing in `store`."""

    def __init__(self, store: Store | None) -> None:
        self._store = store
        self._computed: OrderedDict[str, FlowCache] = OrderedDict()  # by digest, the one used last at the end
        self._stored: dict[str, FlowCache] = {}  # only the last, since another comes back from its file at once

    def get(self, runner: FlowRunner, voice: Conditioning, schedule: Schedule) -> FlowCache:
        """Return a cache of the caller's own, which starts with the voice's blocks."""
        blocks, digest = voice_blocks(voice), voice.digest
        if not blocks:
            return FlowCache()

        def compute() -> FlowCache:
            return schedule(BLOCK_TOKENS * blocks, partial(self._compute, runner, voice))

        if self._store and voice.built_in_voice:
            if digest not in self._stored:
                arrays = self._store(voice, lambda: compute().arrays())
                self._stored = {digest: FlowCache.from_arrays(blocks, arrays)}
            return self._stored[digest].fork()

        if digest not in self._computed:
            self._computed[digest] = compute()
        self._computed.move_to_end(digest)
        if len(self._computed) > KEPT_VOICES:
            self._computed.popitem(last=False)
        return self._computed[digest].fork()

    def _compute(self, runner: FlowRunner, voice: Conditioning, poll: Poll) -> FlowCache:
        # Another stream in this voice may have had its turn first.
        if cache := self._stored.get(voice.digest) or self._computed.get(voice.digest):
            return cache
        flow = CachedFlow(runner, voice, FlowCache())
        flow.run_voice(poll)
        return flow.cache
