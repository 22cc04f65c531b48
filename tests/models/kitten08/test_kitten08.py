"""KittenTTS 0.8, on a tiny network with the same inputs."""

import json

import numpy as np
import pytest
from kittenml import KittenTTS
from kittenml.preprocess import chunk_text
from support import (
    load,
    run_cli,
    utterance,
)

from kitten_speech import Speaker
from kitten_speech.models.kitten08.engine import end_of_word


@pytest.mark.parametrize("clean_text", [False, True])
@pytest.mark.parametrize(("voice", "speed"), [(None, 1), ("Bella", 1.5), ("expr-voice-2-f", 1)])
def test_kitten_0_8_gives_kittenmls_samples(kitten08_folder, voice, speed, clean_text):
    text = "It costs $5. Dr. Lee says so! Really"
    ours = Speaker("kitten-tts-nano-0.8", weights=kitten08_folder, text="reference", clean_text=clean_text)
    theirs = KittenTTS(str(kitten08_folder)).generate(text, voice or "expr-voice-5-m", speed, clean_text)
    assert ours.speak(text, voice=voice, speed=speed).samples.tobytes() == theirs.tobytes()


def test_text_past_the_token_limit_is_split_where_kittenml_fails(kitten08_folder):
    text = "77777 " * 30
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        KittenTTS(str(kitten08_folder)).generate(text)
    speaker = Speaker("kitten-nano", weights=kitten08_folder, text="reference")
    assert len(speaker.speak(text).samples) > 0.95 * 6 * len(speaker.speak("77777 " * 5).samples)


def test_clean_text_keeps_a_word_across_kittenmls_cut_but_no_noise_after_it(kitten08_folder):
    theirs = KittenTTS(str(kitten08_folder)).generate("Hello there.")  # this network sounds until its last token
    ours = Speaker("kitten-nano", weights=kitten08_folder).speak("Hello there.").samples
    assert np.array_equal(ours[: len(theirs)], theirs)
    assert (len(ours) > len(theirs), ours[-480:].any()) == (True, False)
    word = np.pad(np.ones(10_000, "f4"), (0, 4000))
    assert 10_000 <= end_of_word(word, 9000) < 11_000
    assert end_of_word(np.concatenate([word, word]), 13_000) == 13_000


def test_the_text_command_splits_as_the_model_does(kitten08_folder):
    text = "It costs $5. Dr. Lee says so! Really"
    printed = json.loads(run_cli("text", text, "--model", "kitten-nano", "--text", "reference", "--json").out)
    spoken = utterance(load(kitten08_folder, model="kitten-nano"), {"input": text})
    spoken.collect()
    assert printed == [segment.text for segment in spoken.segments] == chunk_text(text)
    assert len(printed) > 1
