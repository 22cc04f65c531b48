"""The thread on which tokens are made beside a decode."""

import gc
import threading

import pytest

from kitten_speech.kernels import native
from kitten_speech.models.kitten2.batching.overlap import Overlap

pytestmark = pytest.mark.unit


def new_overlap():
    return Overlap.on_cpu(native.runtime(5), native.runtime(5))


def thread_of_a_round(overlap):
    threads = []
    overlap.run(lambda: threads.append(threading.current_thread()), lambda should_pause: None)
    [thread] = threads
    return thread


def test_all_rounds_use_one_thread_which_ends_with_the_engine():
    overlap = new_overlap()
    [thread] = {thread_of_a_round(overlap) for _ in range(5)}
    assert thread is not threading.current_thread() and thread.is_alive()
    del overlap
    gc.collect()
    thread.join(60)
    assert not thread.is_alive()


def test_both_sides_of_a_round_run_at_once():
    both = threading.Barrier(2, timeout=60)
    arrivals = []
    new_overlap().run(lambda: arrivals.append(both.wait()), lambda should_pause: arrivals.append(both.wait()))
    assert sorted(arrivals) == [0, 1]


@pytest.mark.parametrize("failing", ["step", "decode"])
def test_the_thread_outlives_a_failure_on_either_side(failing):
    overlap = new_overlap()
    thread = thread_of_a_round(overlap)
    sides = {"step": lambda: False, "decode": lambda should_pause: None, failing: lambda *_: 1 / 0}
    with pytest.raises(ZeroDivisionError):
        overlap.run(**sides)
    assert thread_of_a_round(overlap) is thread
