"""Makes tokens on a second thread while audio is decoded.

Tokens wait on memory and the audio decoder on arithmetic, so neither can fill many cores, or a GPU, alone.
"""

import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from queue import SimpleQueue
from typing import Self

from kitten_speech.kernels import native

LEAST_THREADS = 3
ROUND_S = 0.25  # at the end of each round one side waits for the other, so it is longer than an ordinary slice
_Tasks = SimpleQueue[tuple[Callable[[], None], Future[None]] | None]  # None ends the thread
_Block = Callable[[], AbstractContextManager[object]]


class _TokenThread:
    """A thread that ends with this object. An executor would refuse an exit handler's work, and hang after a fork."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None

    def submit(self, task: Callable[[], None]) -> Future[None]:
        if self._thread is None or not self._thread.is_alive():  # a fork leaves it behind
            self._tasks: _Tasks = SimpleQueue()
            thread = threading.Thread(target=_serve, args=(self._tasks,), name="kitten-speech tokens", daemon=True)
            thread.start()
            self._thread = thread
            weakref.finalize(self, self._tasks.put, None).atexit = False
        future: Future[None] = Future()
        self._tasks.put((task, future))
        return future


def _serve(tasks: _Tasks) -> None:
    while entry := tasks.get():
        task, future = entry
        try:
            task()
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)
        del entry, task, future  # they hold the engine, whose end stops this thread


class Overlap:
    def __init__(self, *, around_round: _Block = nullcontext, around_steps: _Block = nullcontext) -> None:
        """`around_round` is entered on the caller's thread, and `around_steps` on that of the tokens."""
        self._around_round, self._around_steps = around_round, around_steps
        self._token_thread = _TokenThread()

    @classmethod
    def on_cpu(cls, tokens: native.Runtime, audio: native.Runtime) -> Self:
        """Give each side half of the C kernel's threads. Its bits do not depend on their number."""
        return cls(around_round=partial(_threads_divided, tokens, audio))

    def run(self, step: Callable[[], bool], decode: Callable[[Callable[[], bool]], None]) -> None:
        """Run one round. `step` returns whether there is more to do, and `decode` gets the test for when to pause."""
        decoded = threading.Event()

        def keep_stepping() -> None:
            end = time.perf_counter() + ROUND_S
            with self._around_steps():
                while step() and time.perf_counter() < end and not decoded.is_set():
                    pass

        with self._around_round():
            stepping = self._token_thread.submit(keep_stepping)
            try:
                decode(stepping.done)
            finally:
                decoded.set()
                stepping.result()


@contextmanager
def _threads_divided(tokens: native.Runtime, audio: native.Runtime) -> Iterator[None]:
    threads = audio.threads
    tokens.threads = threads // 2
    audio.threads = threads - threads // 2
    try:
        yield
    finally:
        tokens.threads = audio.threads = threads
