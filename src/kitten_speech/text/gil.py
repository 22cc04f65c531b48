"""Keeps a text normalizer, which is seconds of pure Python, from stalling the other requests' audio."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# An engine needs the GIL back after each of a step's hundreds of calls into C, and by default waits 5 ms each time.
SWITCH_INTERVAL_S = 0.00005
_lock = threading.Lock()
_saved_intervals: list[float] = []  # one for each block under way


@contextmanager
def sharing_the_gil() -> Iterator[None]:
    """Shorten Python's switch interval for as long as any thread is inside this block."""
    with _lock:
        _saved_intervals.append(sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_INTERVAL_S)
    try:
        yield
    finally:
        with _lock:
            sys.setswitchinterval(_saved_intervals.pop())
