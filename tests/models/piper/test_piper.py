"""Piper, with its real weights."""

import json

import pytest
from support import (
    load_reply,
    tool,
)

from kitten_speech import Speaker, SpeechError

NUMBERS = "We sold 25 tickets for $12.50."


def test_piper_repeats_by_seed_and_has_a_speed_control(piper):
    first, other, again = (piper.speak(NUMBERS, seed=seed).samples.tobytes() for seed in (1, 2, 1))
    assert first == again != other
    assert len(piper.speak(NUMBERS, seed=1, speed=2).samples) < 0.7 * len(first) / 4


def test_any_piper_voice_from_a_folder(small_models, piper, tmp_path):
    [network] = small_models.rglob("en_US-ljspeech-medium.onnx")
    (tmp_path / "mine.onnx").symlink_to(network)
    with pytest.raises(SpeechError, match=r"NAME\.onnx\.json"):
        Speaker("piper", weights=tmp_path)
    (tmp_path / "mine.onnx.json").symlink_to(f"{network}.json")
    mine = Speaker("piper", weights=tmp_path, threads=2)
    assert mine.voices == ["mine"]
    assert mine.speak("Hi.", seed=1).samples.tobytes() == piper.speak("Hi.", seed=1).samples.tobytes()


def test_a_folders_voice_whose_phonemes_we_cannot_make(small_models, tmp_path):
    [network] = small_models.rglob("en_US-ljspeech-medium.onnx")
    config = json.loads(network.with_suffix(".onnx.json").read_bytes())
    for name, kind in (("chinese", "pinyin"), ("mine", "PhonemeType.ESPEAK")):
        (tmp_path / f"{name}.onnx").symlink_to(network)
        (tmp_path / f"{name}.onnx.json").write_text(json.dumps(config | {"phoneme_type": kind}))
    speaker = Speaker("piper", weights=tmp_path, threads=2)
    assert speaker.voices == ["mine"]
    with pytest.raises(SpeechError, match="type 'pinyin'"):
        speaker.speak("Hi.", voice="chinese")


@pytest.mark.parametrize(
    "options",
    [
        {"lm_decode": "ternary"},
        {"device": "cuda"},
        {"presets": ["stable"]},
        {"max_speed": 5},
        {"stream_policy": "fixed"},
    ],
)
def test_what_piper_lacks_is_refused(small_models, options):
    assert load_reply(tool(small_models, model="piper", **options))["type"] == "service_unavailable"


def test_a_misspelt_or_foreign_setting_is_refused_in_python(piper):
    with pytest.raises(SpeechError, match="no setting 'temperature'"):
        piper.speak("Hi.", temperature=0.5)
    with pytest.raises(TypeError, match="temprature"):
        piper.speak("Hi.", temprature=0.5)
