"""Makes a stream's audio on a thread of its own, so that the work goes on while the caller plays a piece."""

import contextvars
import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from time import monotonic

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Cancelled, Job

AHEAD_S = 30  # of audio, which lasts through the longest run. Up to twice as much may be waiting
BUSY_S = 0.05  # a caller that takes longer than this over a sentence is playing it
JOIN_S = 1  # for a cancelled thread to let go of the model


@dataclass(frozen=True)
class Hold:
    """Keeps the first audio back until this time on the monotonic clock, or until the next Hold says otherwise."""

    until: float


Report = Callable[[], object]  # is called once the caller has taken the audio before it
Item = Samples | Report | Hold
NO_HOLD = Hold(-math.inf)


class ReadAhead:
    """Hands one stream's items from their thread to the caller's, in order."""

    def __init__(self, job: Job, rate: int) -> None:
        self._job = job
        self._rate = rate
        self._queue: SimpleQueue[Item | BaseException | None] = SimpleQueue()  # None is the end
        self._has_new_audio = False  # since text was last asked for
        self._join_s: float | None = JOIN_S

    def arriving(self, fragments: Iterable[str], *, in_step: bool) -> Iterator[str]:
        """Ask for more of a text when the caller has taken the audio so far, or has proved to be busy playing it.

        `in_step` waits for the caller however long it takes. A cancel must then end any wait for a fragment.
        """
        self._join_s = None if in_step else 0  # another text may keep the thread for as long as it likes

        def arriving() -> Iterator[str]:
            for fragment in fragments:
                yield fragment
                if in_step:
                    self._wait_for(self._mark())
                elif self._has_new_audio:
                    self._has_new_audio = False
                    wait([self._mark()], BUSY_S)
                self._job.check()

        return arriving()

    def run(self, items: Generator[Item, None, None]) -> Generator[Samples | Report, None, None]:
        """Yield the items, and raise their error after them. Leaving early cancels the job."""
        work = partial(contextvars.copy_context().run, self._fill, items)
        thread = threading.Thread(target=work, name="kitten-speech stream", daemon=True)
        thread.start()
        try:
            with self._job.on_cancel(lambda: self._queue.put(Cancelled())):
                error = yield from self._take()
        except BaseException:
            self._job.cancel()
            raise
        finally:
            if thread is not threading.current_thread():  # where the garbage collector may close this
                thread.join(self._join_s)
        if error:
            raise error

    def _take(self) -> Generator[Samples | Report, None, BaseException | None]:
        held: deque[Samples | Report] = deque()
        hold, has_started = NO_HOLD, False
        while True:
            left = hold.until - monotonic()
            while held and left <= 0:
                self._job.check()
                has_started = has_started or isinstance(held[0], np.ndarray)
                yield held.popleft()
            with suppress(Empty):
                item = self._queue.get(timeout=left if 0 < left < math.inf else None)
                if item is None or isinstance(item, BaseException):
                    self._job.check()
                    yield from held
                    return item
                if not isinstance(item, Hold):
                    held.append(item)
                elif not has_started:
                    hold = item

    # The rest runs on the stream's thread.

    def _fill(self, items: Generator[Item, None, None]) -> None:
        last_mark, samples = None, 0  # since then
        try:
            with closing(items):
                for item in items:
                    self._queue.put(item)
                    if isinstance(item, np.ndarray):
                        samples += len(item)
                        self._has_new_audio = True
                    if samples >= AHEAD_S * self._rate:
                        earlier_mark, last_mark, samples = last_mark, self._mark(), 0
                        if earlier_mark:
                            self._wait_for(earlier_mark)
        except BaseException as error:
            self._queue.put(error)
        else:
            self._queue.put(None)

    def _mark(self) -> Future[None]:
        """Return a future that is done once the caller has taken all the items so far."""
        reached: Future[None] = Future()
        self._queue.put(partial(reached.set_result, None))
        return reached

    def _wait_for(self, mark: Future[None]) -> None:
        self._queue.put(NO_HOLD)  # waiting would gain nothing while no audio is made
        self._job.wait_for(mark)
