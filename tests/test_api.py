"""The Python API."""

import gc
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import THREADS

import kitten_speech


def test_the_python_api_speaks_as_the_worker_does(standin, short_wav, tmp_path):
    speaker = kitten_speech.Speaker(weights=standin, device="cpu", threads=THREADS)
    assert len(speaker.voices) == 47
    speech = speaker.speak("Hi.", seed=1)
    assert isinstance(speech, kitten_speech.Speech)
    speech.save(tmp_path / "a.wav")
    assert (tmp_path / "a.wav").read_bytes() == short_wav
    with pytest.raises(kitten_speech.SpeechError, match="unknown voice"):
        speaker.speak("Hi.", voice="Nobody")
    with pytest.raises(kitten_speech.SpeechError, match=r"0\.01 to 1"):
        speaker.stream("Hi.", top_p=2)


def test_a_pause_is_exactly_its_silence(piper):
    plain, paused = (piper.speak(text, seed=1).samples for text in ("Hello.", "[pause:1s] Hello."))
    assert np.array_equal(paused, np.pad(plain, (24000, 0)))


def test_the_api_speaks_each_sentence_before_it_asks_for_the_next(piper):
    events = []

    def chat():
        for fragment in ("Hello th", "ere. ", "How **are", "** you?"):
            events.append(fragment)
            yield fragment

    for _ in piper.stream(chat()):
        events.append("audio")
    assert events == ["Hello th", "ere. ", "audio", "How **are", "** you?", "audio"]


def test_threads_and_interleaved_streams_get_the_audio_that_they_would_get_alone(piper):
    texts = [f"Hello. [pause:0.1s] Number {number}." for number in range(3)]
    alone = [piper.speak(text, seed=1).samples.tobytes() for text in texts]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda text: piper.speak(text, seed=1).samples.tobytes(), texts)) == alone
    rounds = zip(*(piper.stream(text, seed=1) for text in texts), strict=True)
    assert [np.concatenate(pieces).tobytes() for pieces in zip(*rounds, strict=True)] == alone


def test_a_speaker_that_is_dropped_takes_its_thread_with_it(kitten08_folder):
    before = set(threading.enumerate())
    speaker = kitten_speech.Speaker("kitten-nano", weights=kitten08_folder)
    next(speaker.stream("One. [pause:1s] Two."))
    [thread] = [each for each in set(threading.enumerate()) - before if "engine" in each.name]
    del speaker
    gc.collect()
    thread.join(5)
    assert not thread.is_alive()


@pytest.mark.slow
def test_an_exit_handler_may_speak_and_an_open_stream_does_not_hold_up_the_exit(standin, fast_model):
    code = f"""
import atexit
atexit.register(lambda: print(speaker.speak("Bye.").duration > 0))
from kitten_speech import Speaker
speaker = Speaker(weights={str(standin)!r}, device="cpu", threads=2)
next(stream := speaker.stream("One. [pause:1s] Two."))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "True\n", "")
