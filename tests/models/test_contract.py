"""What every family's engine must do. A new family adds its lines to ENGINES."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from support import load, load_standin, prepared, samples_of, utterance

from kitten_speech.core.job import Cancelled, Job
from kitten_speech.engine.base import Audio, Done, Spoken
from kitten_speech.errors import RequestError
from kitten_speech.models import catalog
from kitten_speech.text.passage import Passage, Pause
from kitten_speech.voices.voice import Voice

CLEAN = {"text": "clean", "stream": True}
ENGINES = {  # FOLDER or FOLDER:VARIANT -> a function that loads it, given one that gets a fixture
    "kitten2:ternary": lambda fixture: fixture("fast_model"),
    "kitten2:eager": lambda fixture: load(fixture("standin"), **CLEAN),
    "kitten2:ternary with kittenml's decoder": lambda fixture: load(fixture("standin"), lm_decode="ternary", **CLEAN),
    "kitten08": lambda fixture: load(fixture("kitten08_folder"), model="kitten-nano", **CLEAN),
    "kokoro": lambda fixture: load(fixture("kokoro_weights"), model="kokoro", **CLEAN),
    "piper": lambda fixture: load(fixture("small_models"), model="piper", **CLEAN),
    "pocket": lambda fixture: load_standin(fixture("pocket_standin"), "pocket-tts", **CLEAN),
    "kyutai": lambda fixture: load_standin(fixture("kyutai_standin"), "kyutai-tts", codebooks=8, **CLEAN),
    "kyutai:shared": lambda fixture: load_standin(
        fixture("kyutai_standin"), "kyutai-tts", codebooks=8, shared_batch=3, **CLEAN
    ),
    "breeze": lambda fixture: load_standin(fixture("breeze_standin"), "breeze-tts-2", stream_policy="grow", **CLEAN),
}
QUICK = ("kitten2:ternary", "kitten08", "piper", "pocket", "kyutai", "breeze")
FIRST = {"input": "Hi. [pause:0.1s] Go.", "seed": 1}
SECOND = {"input": "Yes.", "seed": 2}


@pytest.fixture(
    scope="module", params=[name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in ENGINES]
)
def subject(request):
    """A loaded model, the voice to use, and its audio for FIRST and SECOND when nothing else runs."""
    loaded = ENGINES[request.param](request.getfixturevalue)
    voice = request.getfixturevalue("short_voice") if request.param.startswith("kitten2") else None
    first, second = (samples_of(loaded, fields, voice) for fields in (FIRST, SECOND))
    return SimpleNamespace(loaded=loaded, voice=voice, first=first, second=second)


def test_every_family_is_covered():
    assert {name.partition(":")[0] for name in ENGINES} == set(catalog.FAMILIES)


def test_what_it_offers_is_consistent(subject):
    capabilities, published = subject.loaded.capabilities, catalog.find(subject.loaded.options.model)[1].published
    assert capabilities.default_voice in capabilities.voices
    assert capabilities.default_preset in (capabilities.presets or [""])
    assert capabilities.sample_rate == published.sample_rate == 24000
    assert (capabilities.own_speed, capabilities.cloning, capabilities.sampling) == (
        published.speed,
        published.cloning,
        published.sampling,
    )


def test_a_sessions_events_come_in_the_order_of_its_text(subject):
    request, job = prepared(subject.loaded.model, SECOND, subject.voice).request, Job()
    with subject.loaded.open(request, subject.voice, job) as session:
        for item in (Pause(1), Passage("Yes.", "Yes.", only_chunk=True), Pause(2)):
            session.push(item)
        session.end()
        events = [session.next_event()]
        while events[-1] != Done():
            events.append(session.next_event())
    audio = [event for event in events if isinstance(event, Audio)]  # a frame at a time, or all at once
    assert events == [Pause(1), Spoken(), *audio, Spoken(), Pause(2), Spoken(), Done()]
    assert [(each.final, each.cut) for each in audio] == [(False, False)] * (len(audio) - 1) + [(True, False)]
    samples = np.concatenate([each.samples for each in audio])
    assert (samples.dtype, samples.tobytes()) == (np.float32, subject.second)
    assert samples.any()
    assert job.timings["audio"] > 0


def test_a_stream_is_the_whole_and_may_pause_for_another_request(subject):
    steps = []
    job = Job(lambda done, total: steps.append((done, total)))
    pieces = iter(utterance(subject.loaded, FIRST | {"stream": True}, subject.voice, job))
    first_piece = next(pieces)
    assert samples_of(subject.loaded, SECOND, subject.voice) == subject.second
    assert np.concatenate([first_piece, *pieces]).tobytes() == subject.first
    assert steps == [(1, 3), (2, 3), (3, 3)]


class FailingJob(Job):
    """Runs out of memory inside the engine, at the first poll after it has made some audio."""

    def __init__(self, loaded):
        super().__init__()
        self._engines_thread = loaded.call(threading.get_ident)

    def check(self):
        super().check()
        if "audio" in self.timings and threading.get_ident() == self._engines_thread:
            raise MemoryError


def test_a_cancel_and_a_failure_leave_the_other_requests_whole(subject):
    doomed, under_way = Job(), threading.Event()
    doomed.on_progress = lambda done, total: under_way.set()
    endless = {"input": "[pause:0.1s] " + "No. [pause:0.1s] " * 200}
    with ThreadPoolExecutor(4) as threads:
        cancelled = threads.submit(samples_of, subject.loaded, endless, subject.voice, doomed)
        failed = threads.submit(samples_of, subject.loaded, FIRST, subject.voice, FailingJob(subject.loaded))
        others = [threads.submit(samples_of, subject.loaded, fields, subject.voice) for fields in (FIRST, SECOND)]
        assert under_way.wait(60)
        doomed.cancel()
        assert isinstance(cancelled.exception(1), Cancelled)
    assert isinstance(failed.exception(), MemoryError)
    assert [other.result() for other in others] == [subject.first, subject.second]


def test_a_stream_that_is_dropped_leaves_no_session(subject):
    pieces = iter(utterance(subject.loaded, {"input": "[pause:0.1s] Yes.", "stream": True}, subject.voice))
    next(pieces)
    pieces.close()
    assert subject.loaded.call(lambda: dict(subject.loaded._thread.inboxes)) == {}


def test_a_model_refuses_a_voice_that_it_cannot_make_or_take(subject, tmp_path):
    if not subject.loaded.capabilities.cloning:
        with pytest.raises(RequestError, match="cannot clone"):
            subject.loaded.clone(tmp_path / "clip.wav", "Words.", Job())
    else:
        with pytest.raises(RequestError, match="other weights"):
            samples_of(subject.loaded, SECOND, Voice("another family", "", "Words.", {}))
