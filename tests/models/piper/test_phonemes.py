"""What a Piper voice is given, against the package piper-tts."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from kitten_speech.models.piper import phonemes
from kitten_speech.models.piper.voices import PiperVoice, find_voices

# It has an espeak of its own, and another licence, so it runs in a process of its own.
PIPER_TTS = """
import json, sys
from piper import PiperConfig, PiperVoice
answers = []
for config, text in json.load(sys.stdin):
    voice = PiperVoice(None, PiperConfig.from_dict(config))
    answers.append([("".join(each), voice.phonemes_to_ids(each)) for each in voice.phonemize(text) if each])
json.dump(answers, sys.stdout)
"""
CLUSTERS = {"vowel_clusters": [["a", "ɪ"], ["o", "ʊ"]]}
TEXTS = [
    ("en-us", 'He said, "Go." Then "why?" came back; no: maybe?! Fine', {}),
    ("en", "Wait... What (if so) was that — a dog? Go!, he said.\n\nA heading\n\nIt ends,", {}),
    ("en-us", "I know my boat. Go by nine.", CLUSTERS),
    ("de", "Das ist z.B. ein Satz. „Kommst du?“ Nein, heute nicht.", {}),
    ("es", "¿Vienes mañana? ¡Claro! Dijo: «Hasta luego.» Y se fue.", {}),
    ("fr", "Bonjour ! Comment ça va ? Bien, merci.", {}),
    ("ru", "Привет, мир! Как дела?", {}),
    ("el", "Τι κάνεις\u037e Καλά, ευχαριστώ.", {}),
    ("hi", "यह एक पेड़ है। वह घर है। तुम कहाँ हो?", {}),
    ("hy", "Բարև, ընկեր։ Ես տանն եմ։", {}),
    ("cmn", "你好，朋友。我们走吧！", {}),
    ("fa", "سلام، دوست من. خوبی؟ بله؛ ممنون.", {}),
]


@pytest.fixture(scope="module")
def config(small_models):
    [path] = small_models.rglob("en_US-ljspeech-medium.onnx.json")
    config = json.loads(path.read_bytes())
    config["phoneme_id_map"] |= {"aɪ": [200], "oʊ": [201]}
    return config


def test_every_script_gets_the_sentences_and_ids_of_piper_tts(config):
    cases = [(config | {"espeak": {"voice": language}} | more, text) for language, text, more in TEXTS]
    done = subprocess.run(
        [sys.executable, "-c", PIPER_TTS], input=json.dumps(cases), stdout=subprocess.PIPE, text=True, check=True
    )
    for (own_config, text), theirs in zip(cases, json.loads(done.stdout), strict=True):
        voice = PiperVoice(Path("voice.onnx"), own_config)
        ours = [[each, [id for _, id in phonemes.tokens(each, voice)]] for each in phonemes.sentences(text, voice)]
        assert len(ours) > 1
        assert ours == theirs, text


def voices_in(folder, config):
    (folder / "mine.onnx").touch()
    (folder / "mine.onnx.json").write_text(json.dumps(config))
    return find_voices(folder)


def test_a_voice_of_several_speakers_starts_with_its_default(config, tmp_path):
    voices = voices_in(tmp_path, config | {"speaker_id_map": {"ann": 0, "bea": 1}, "default_speaker_id": 1})
    assert {name: voice.speaker for name, voice in voices.items()} == {"mine": 1, "mine:ann": 0, "mine:bea": 1}


def test_a_voice_that_needs_arabic_vowel_marks_is_refused(config, tmp_path):
    assert "vowel marks" in voices_in(tmp_path, config | {"espeak": {"voice": "ar"}})["mine"].why_unusable


def test_a_voice_of_letters_loses_no_capital():
    voice = PiperVoice(Path("voice.onnx"), {"phoneme_type": "text", "phoneme_id_map": set("такні. ")})
    assert phonemes.sentences("Так. Ні.", voice) == ["так.", "ні."]
