"""CUDA streams. All work is done when its call returns, but counts as under way until something has waited for it.

So where two streams use a tensor in an order that a GPU would leave open, and one of them writes, the second raises.
"""

import itertools
import threading
import time

from pretend_cuda.memory import CUDA

POOL_SIZE = 32  # torch hands out this many streams in turn
DEFAULT = 0


class _ThisThread(threading.local):
    def __init__(self):
        self.entered = [DEFAULT]  # the current stream is the last
        self.graph = None  # that is being captured


_thread = _ThisThread()
_numbers = itertools.cycle(range(1, POOL_SIZE + 1))
_lock = threading.RLock()
# Each of these says for each stream how many of its operations come before something.
_before_next = {number: {number: 0} for number in range(POOL_SIZE + 1)}  # before a stream's next operation
_finished = {}  # before now


def current():
    return _thread.entered[-1]


def capturing():
    return _thread.graph


def set_capturing(graph):
    _thread.graph = graph


def refuse_in_capture(what):
    if capturing():
        raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing: {what}")


def enqueue(reads, writes):
    """Put one operation into the current stream. The arguments are the `Allocation`s that it uses."""
    with _lock:
        number = current()
        before = _before_next[number]
        for earlier in [*(each.write for each in (*reads, *writes)), *(each.reads for each in writes)]:
            for other, count in earlier.items():
                if count > max(before.get(other, 0), _finished.get(other, 0)):
                    raise RuntimeError(f"A race: stream {number} has not waited for stream {other} to use a tensor")
        before[number] += 1
        for each in reads:
            each.reads[number] = before[number]
        for each in writes:
            each.reads, each.write = {}, {number: before[number]}


def finish(number=None):
    """Note that the host has waited for a stream, by default the current one."""
    _advance(_finished, _before_next[current() if number is None else number])


def _advance(counts, to):
    with _lock:
        for number, count in to.items():
            counts[number] = max(counts.get(number, 0), count)


class Stream:
    device = CUDA

    def __init__(self, device=None, priority=0, *, number=None):
        self.cuda_stream = next(_numbers) if number is None else number

    def __eq__(self, other):
        return isinstance(other, Stream) and self.cuda_stream == other.cuda_stream

    def __hash__(self):
        return self.cuda_stream

    def __enter__(self):
        _thread.entered.append(self.cuda_stream)
        return self

    def __exit__(self, *exception):
        _thread.entered.pop()

    def record_event(self, event=None):
        event = event or Event()
        event.record(self)
        return event

    def wait_stream(self, stream):
        self.wait_event(stream.record_event())

    def wait_event(self, event):
        _advance(_before_next[self.cuda_stream], event.after)

    def query(self):
        self.synchronize()
        return True

    def synchronize(self):
        self.record_event().synchronize()


class Event:
    def __init__(self, enable_timing=False, blocking=False):
        self._time = None
        self.after = {}

    def record(self, stream=None):
        self._time = time.perf_counter()
        with _lock:
            self.after = dict(_before_next[(stream or current_stream()).cuda_stream])

    def elapsed_time(self, end):
        return (end._time - self._time) * 1000

    def wait(self, stream=None):
        (stream or current_stream()).wait_event(self)

    def query(self):
        self.synchronize()
        return True

    def synchronize(self):
        refuse_in_capture("synchronize")
        _advance(_finished, self.after)


def current_stream(device=None):
    return Stream(number=current())


def synchronize(device=None):
    refuse_in_capture("synchronize")
    for number in _before_next:
        finish(number)
