"""Changes how fast speech is and keeps its pitch, with FFmpeg's filter atempo."""

from typing import Any

import numpy as np

from kitten_speech.audio.join import NO_SAMPLES
from kitten_speech.audio.wav import Samples

BEST_RANGE = (0.5, 2.0)  # of one filter. It refuses less, and skips samples above that
BLOCK_SAMPLES = 1024  # always the same, because the filter's result depends on how its input is cut
TAIL_S = 0.25  # of silence, which pushes the last of the speech out of the filters


class TempoFilter:
    """For one chunk, which may come in parts. The result has the input's length divided by the tempo."""

    def __init__(self, tempo: float, rate: int) -> None:
        import av

        self._tempo = tempo
        self._rate = rate
        self._taken = self._given = 0  # samples
        self._waiting = NO_SAMPLES  # less than a block
        self._graph: Any = av.filter.Graph()
        slowest, fastest = BEST_RANGE
        factors = [tempo] if slowest <= tempo <= fastest else [tempo**0.5, tempo**0.5]
        self._graph.link_nodes(
            self._graph.add_abuffer(sample_rate=rate, format="flt", layout="mono"),
            *(self._graph.add("atempo", repr(factor)) for factor in factors),
            self._graph.add("abuffersink"),
        ).configure()

    def add(self, samples: Samples, *, final: bool) -> Samples:
        """Take the next part, and return the audio that is ready."""
        self._taken += len(samples)
        waiting = np.concatenate([self._waiting, samples])
        if final:
            waiting = np.pad(waiting, (0, round(TAIL_S * self._rate)))
        blocks = len(waiting) // BLOCK_SAMPLES
        for block in waiting[: blocks * BLOCK_SAMPLES].reshape(blocks, BLOCK_SAMPLES):
            self._push(block)
        self._waiting = waiting[blocks * BLOCK_SAMPLES :]
        if final:
            self._graph.push(None)
        ready = self._pull()
        if final:
            ready = ready[: max(round(self._taken / self._tempo) - self._given, 0)]
        self._given += len(ready)
        return ready

    def _push(self, samples: Samples) -> None:
        import av

        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = self._rate
        self._graph.push(frame)

    def _pull(self) -> Samples:
        pieces = [NO_SAMPLES]
        while True:
            try:
                pieces.append(self._graph.pull().to_ndarray()[0])
            except (BlockingIOError, EOFError):
                return np.concatenate(pieces)
