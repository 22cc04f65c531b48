"""The thread that makes a stream's audio ahead of its caller."""

import math
import threading

import numpy as np
import pytest

from kitten_speech.core.job import Cancelled, Job
from kitten_speech.pipeline import ahead
from kitten_speech.pipeline.ahead import AHEAD_S, Hold, ReadAhead

pytestmark = pytest.mark.unit

PATIENCE_S = 60
SECOND = np.zeros(1, "f4")  # at one sample a second


def audio_of(items):
    for item in items:
        if callable(item):
            item()
        else:
            yield item


def test_audio_is_made_while_the_caller_plays_but_only_so_much():
    made, waits, closed, job = [], threading.Event(), threading.Event(), Job()
    wait_for = job.wait_for
    job.wait_for = lambda future: waits.set() or wait_for(future)

    def endless():
        try:
            while True:
                made.append(SECOND)
                yield SECOND
        finally:
            closed.set()

    pieces = ReadAhead(job, 1).run(endless())
    next(pieces)
    assert waits.wait(PATIENCE_S)
    assert len(made) == 2 * AHEAD_S
    pieces.close()
    assert job.cancelled
    assert closed.wait(PATIENCE_S)


def test_a_hold_ends_at_its_time_while_the_next_piece_is_still_being_made(monkeypatch):
    readings, taken = [], threading.Event()
    monkeypatch.setattr(ahead, "monotonic", lambda: readings.append(len(readings) / 100) or readings[-1])

    def items():
        yield from (Hold(0.05), SECOND)
        assert taken.wait(PATIENCE_S)
        yield from (Hold(math.inf), SECOND)  # which comes too late to count
        assert taken.wait(PATIENCE_S)

    pieces = ReadAhead(Job(), 1).run(items())
    next(pieces)
    assert readings[-1] == 0.05
    taken.set()
    assert len(list(pieces)) == 1


@pytest.mark.parametrize("seconds", [2, 3 * AHEAD_S])
def test_held_audio_is_not_lost_to_an_error_or_a_full_buffer(seconds):
    def items():
        yield from [Hold(math.inf), *[SECOND] * seconds]
        raise ValueError("the next sentence")

    job, pieces = Job(), []
    with pytest.raises(ValueError, match="the next sentence"):
        pieces.extend(audio_of(ReadAhead(job, 1).run(items())))
    assert (len(pieces), job.cancelled) == (seconds, False)


def test_a_cancel_ends_the_wait_for_a_text_that_never_comes():
    job, over = Job(), threading.Event()

    def items():
        job.cancel()
        over.wait(PATIENCE_S)
        yield SECOND

    with pytest.raises(Cancelled):
        next(ReadAhead(job, 1).run(items()))
    over.set()


def test_text_in_step_is_asked_for_after_the_audio_before_it_is_taken():
    log, stream = [], ReadAhead(Job(), 1)
    text = stream.arriving((log.append("text") or each for each in "ab"), in_step=True)
    for _ in audio_of(stream.run(item for _ in text for item in (Hold(math.inf), SECOND))):
        log.append("audio")
    assert log == ["text", "audio"] * 2
