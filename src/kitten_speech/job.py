"""What travels with one request: its cancel flag, its timings and its progress."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


class Cancelled(BaseException):
    """Not an Exception, because kittenml's normalizer swallows those and speaks on."""


class Watcher:
    """Hears how a fetch is going. This one stays silent."""

    def note(self, message: str) -> None:
        pass

    def progress(self, done: int, total: int) -> None:
        pass


@dataclass
class Job:
    on_chunk: Callable[[int, int], None] = lambda done, total: None
    timings: dict[str, float] = field(default_factory=dict)  # seconds per stage
    _cancelled: bool = False
    _interruptible: bool = False

    def cancel(self) -> None:
        """Call this from a signal handler: inside `interruptible` it raises in the code that was running."""
        self._cancelled = True
        if self._interruptible:
            self._interruptible = False
            raise Cancelled

    def check(self) -> None:
        if self._cancelled:
            raise Cancelled

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """For code that never calls `check` and keeps no state that an exception at any line could damage."""
        self._interruptible = True
        try:
            self.check()
            yield
        finally:
            self._interruptible = False
        self.check()  # a bare `except:` inside may have swallowed it

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self.check()
        start = time.perf_counter()
        yield
        self.timings[name] = self.timings.get(name, 0.0) + time.perf_counter() - start
