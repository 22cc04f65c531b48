"""Makes tokens on a second thread while audio is decoded. Each gets half of the C kernel's threads.

Tokens wait on memory and the audio decoder on arithmetic, so neither can use many cores alone. The kernel's bits do not
depend on its thread count, and torch's own count stays as it is.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kitten_speech.kernels import native

LEAST_THREADS = 3
ROUND_S = 0.25  # at the end of each round one side waits for the other, so it is longer than an ordinary slice


class Overlap:
    def __init__(self, tokens: native.Runtime, audio: native.Runtime) -> None:
        self._tokens = tokens
        self._audio = audio

    def run(self, step: Callable[[], bool], decode: Callable[[Callable[[], bool]], None]) -> None:
        """Run one round.

        `step` returns whether there is more to do, and `decode` is given the test for when to pause.
        """
        decoded, stepped = threading.Event(), threading.Event()
        errors: list[Exception] = []

        def keep_stepping() -> None:
            end = time.perf_counter() + ROUND_S
            try:
                while step() and time.perf_counter() < end and not decoded.is_set():
                    pass
            except Exception as error:
                errors.append(error)
            finally:
                stepped.set()

        thread = threading.Thread(target=keep_stepping, name="kitten-speech tokens", daemon=True)
        with self._threads_divided():
            thread.start()
            try:
                decode(stepped.is_set)
            finally:
                decoded.set()
                thread.join()
        if errors:
            raise errors[0]

    @contextmanager
    def _threads_divided(self) -> Iterator[None]:
        threads = self._audio.threads
        self._tokens.threads = threads // 2
        self._audio.threads = threads - threads // 2
        try:
            yield
        finally:
            self._tokens.threads = self._audio.threads = threads
