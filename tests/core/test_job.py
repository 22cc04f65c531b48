"""A cancel wakes whoever waits for it, also from a signal handler."""

import signal
import threading
from concurrent.futures import Future

import pytest

from kitten_speech.core.job import Cancelled, Job


def test_a_callback_runs_for_a_cancel_inside_its_block_or_before_it_and_not_after():
    job, called = Job(), []
    with job.on_cancel(lambda: called.append("left")):
        pass
    with job.on_cancel(lambda: called.append("inside")):
        assert called == []
        job.cancel()
    with job.on_cancel(lambda: called.append("late")):
        assert called == ["inside", "late"]


def test_a_wait_ends_with_the_result():
    future = Future()
    threading.Thread(target=future.set_result, args=[7]).start()
    assert Job().wait_for(future) == 7


def test_a_wait_ends_with_a_cancel_from_another_thread():
    job = Job()
    threading.Thread(target=job.cancel).start()
    with pytest.raises(Cancelled):
        job.wait_for(Future())


def test_a_signal_handler_may_cancel_while_its_own_thread_holds_the_lock_of_the_job():
    job, called = Job(), []

    def interrupted():
        called.append(True)
        if len(called) == 1:
            signal.raise_signal(signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, lambda number, frame: job.cancel())
    try:
        with job.on_cancel(interrupted):
            job.cancel()
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert len(called) == 2
