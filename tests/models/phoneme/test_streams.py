"""Streams that start early, and the gap between sentences, with the real weights."""

import dataclasses
import itertools
import threading

import numpy as np
import pytest
from support import load, utterance

from kitten_speech import Speaker, SpeechError
from kitten_speech.audio.clip import loud_frames
from kitten_speech.core.job import Job
from kitten_speech.core.request import Request
from kitten_speech.engine.base import Audio, Done
from kitten_speech.models.phoneme.network import Network
from kitten_speech.models.resolve import configure
from kitten_speech.text.passage import Passage

THREE = "Hello there. It costs $5! Is that all?"
RATE = 24000


def zeros_in(samples):
    """List the stretches of digital silence that last over 50 ms, in seconds."""
    runs = (len(list(run)) for is_zero, run in itertools.groupby(samples == 0) if is_zero)
    return [count / RATE for count in runs if count > RATE / 20]


@pytest.fixture(scope="module")
def kokoro(kokoro_weights):
    return Speaker("kokoro", weights=kokoro_weights, threads=2)


@pytest.mark.parametrize("model", ["kitten-tts-2", "piper", "kokoro", "kitten-nano", "pocket-tts", "breeze-tts-2"])
def test_grow_is_the_default_with_clean_text(model):
    given = [{}, {"text": "reference"}, {"stream_policy": "off"}]
    assert [configure(None, {"model": model} | each).options.stream_policy for each in given] == ["grow", "off", "off"]


def test_a_decoder_without_windows_starts_with_the_first_sentence():
    options = configure(None, {"decoder": "student_w4", "allow_lossy": True}).options
    assert (options.stream_policy, options.streams_in_windows) == ("grow", False)


@pytest.mark.parametrize("cuts", [[1, 2, 3], [5512, 16536], range(0, 20000, 999)])
def test_pipers_windows_are_passed_on_and_give_the_whole_files_samples_and_times(piper, monkeypatch, cuts):
    whole, run = piper.speak(THREE, seed=1), Network.__call__
    first_was_heard = threading.Event()

    def in_windows(network, feeds, state, *, windowed):
        def windows():
            *early, last = np.split(output.collect(), cuts)
            yield from early
            assert max(cuts) < 5000 or first_was_heard.wait(60)
            yield last

        assert windowed
        output = run(network, feeds, state)
        return dataclasses.replace(output, pieces=windows())

    monkeypatch.setattr(Network, "__call__", in_windows)
    stream = utterance(piper._loaded, {"input": THREE, "seed": 1, "stream": True})
    pieces = [first_was_heard.set() or piece for piece in stream]
    assert np.concatenate(pieces).tobytes() == whole.samples.tobytes()
    assert list(stream.words) == whole.words


def test_a_sentence_that_piper_must_halve_keeps_its_words_and_the_gap_before_it(piper):
    text = "Go. " + "Seventy-six physicists " * 16 + "left."
    speech = piper.speak(text, seed=1, speed=2)
    assert [word.word for word in speech.words] == text.split()
    assert all(word.start < word.end <= following.start for word, following in itertools.pairwise(speech.words))
    assert speech.duration - 0.3 < speech.words[-1].end <= speech.duration
    assert zeros_in(speech.samples) == pytest.approx([0.2], abs=0.02)


def test_sessions_take_turns_between_the_sentences_of_a_chunk(small_models):
    loaded = load(small_models, model="piper", text="clean", stream=True, stream_policy="grow")

    def order():
        request = Request(input="A", voice=loaded.capabilities.default_voice, stream=True)
        sessions = [loaded.engine.open(request, None, Job()) for _ in "ab"]
        for session in sessions:
            session.push(Passage("Yes. No.", "Yes. No."))
            session.end()
        events = []
        while sum(event == Done() for _, event in events) < 2:
            events += loaded.engine.step()
        return [sessions.index(session) for session, event in events if isinstance(event, Audio)]

    assert [index for index, _ in itertools.groupby(loaded.call(order))] == [0, 1, 0, 1]


def test_the_next_sentence_is_made_while_the_caller_plays(piper):
    ended = threading.Event()

    def text():
        yield from ("One. ", "Two. ", "Three. ")
        ended.set()

    pieces = piper.stream(text())
    next(pieces)
    assert ended.wait(60)
    assert list(pieces)


def test_a_failure_comes_after_the_audio_before_it(piper):
    pieces = []
    with pytest.raises(SpeechError, match="unknown voice"):
        pieces.extend(piper.stream(iter(["One. ", "[voice:nobody] Two."]), seed=1))
    assert np.concatenate(pieces).tobytes() == piper.speak("One.", seed=1).samples.tobytes()


@pytest.mark.parametrize("speed", [1, 3])
def test_the_gap_that_is_set_is_the_same_on_every_route(small_models, speed):
    speaker = Speaker("piper", weights=small_models, threads=2, sentence_gap=0.5)
    whole = speaker.speak(THREE, seed=1, speed=speed).samples
    assert zeros_in(whole) == pytest.approx([0.5, 0.5], abs=0.002)
    for text in (THREE, iter(THREE)):
        assert np.concatenate(list(speaker.stream(text, seed=1, speed=speed))).tobytes() == whole.tobytes()


@pytest.mark.parametrize(
    "options", [{"sentence_gap": -1}, {"sentence_gap": 11}, {"sentence_gap": 1, "text": "reference"}]
)
def test_a_gap_that_cannot_be_had_is_refused(options):
    with pytest.raises(SpeechError, match="sentence_gap"):
        Speaker("piper", **options)


@pytest.mark.slow
def test_kokoro_has_one_gap_on_every_route(kokoro):
    whole = kokoro.speak("Hi. Go on!").samples
    assert zeros_in(whole) == [0.25]
    for text in ("Hi. Go on!", iter("Hi. Go on!")):
        assert np.concatenate(list(kokoro.stream(text))).tobytes() == whole.tobytes()


@pytest.mark.slow
def test_kokoro_loses_its_padding_and_no_soft_sound_unless_the_text_is_reference(kokoro, kokoro_weights):
    reference = Speaker("kokoro", weights=kokoro_weights, threads=2, text="reference")
    for voice, text in [("af_heart", "Fifth."), ("af_nicole", "He stopped."), ("am_michael", "Think of a cup.")]:
        padded, trimmed = (speaker.speak(text, voice=voice) for speaker in (reference, kokoro))
        start = padded.samples.tobytes().index(trimmed.samples.tobytes()) // 4
        before, after = padded.samples[:start], padded.samples[start + len(trimmed.samples) :]
        assert len(before) > 0.15 * RATE and len(after) > 0.3 * RATE
        assert not any(loud_frames(cut, RATE, 100, 10 ** (-58 / 20)).any() for cut in (before, after))
        starts = [word.start - start / RATE for word in padded.words]
        assert [word.start for word in trimmed.words] == pytest.approx(starts, abs=0.002)
        assert trimmed.words[-1].end <= trimmed.duration


@pytest.mark.slow
def test_kokoro_starts_with_the_first_clause(kokoro):
    text = "When the sun set, the old keeper climbed the long stairs."
    stream = utterance(kokoro._loaded, {"input": text, "stream": True})
    first, *rest = stream
    [segment] = stream.segments
    assert [word.word for word in segment.words] == text.split()
    assert segment.words[3].end <= len(first) / RATE < segment.words[4].start < len(first) / RATE + 0.3
    assert zeros_in(np.concatenate(rest)) == [0.1]
