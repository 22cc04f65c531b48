"""The names of cloned voices."""

import unicodedata

import pytest
from support import PROJECT

from kitten_speech.core.request import Request
from kitten_speech.errors import RequestError
from kitten_speech.models.resolve import configure
from kitten_speech.pipeline.prepare import prepare
from kitten_speech.voices import library
from kitten_speech.voices.resolver import SavedVoices

VOICE = PROJECT / "tests/release/data/Keeper.safetensors"


@pytest.fixture(autouse=True)
def empty_library(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))


@pytest.mark.parametrize(
    "name", ["प्रिया", "ज़ोया", "தமிழ்", "น้ำ", "مُحَمَّد", "نیک\u200cبخت", "ශ්\u200dරී", "Zoë 2", "𠮷" * 48]
)
def test_a_name_may_be_in_any_script_and_is_found_however_its_accents_are_typed(name, tmp_path):
    voice = library.read(VOICE)
    library.save(name, voice, [])
    assert list(library.paths()) == [name]
    model = configure(None, {"text": "clean"})
    for form in ("NFC", "NFD"):
        typed = unicodedata.normalize(form, name)
        prepared = prepare(Request(input=f"Hi. [voice:{typed}] Hi.", voice=typed), model, SavedVoices(files=False))
        assert [each.key for each in (prepared.voice, *prepared.named_voices.values())] == [voice.digest] * 2
        with pytest.raises(RequestError, match="already"):
            library.path_for(typed, [])


@pytest.mark.parametrize("name", ["", " a", "a ", "_a", "../a", "a/b", "a.b", "a\n", "\u093fa", "a\u202eb", "a" * 49])
def test_a_name_is_no_path_and_has_nothing_hidden(name):
    with pytest.raises(RequestError, match="cannot name a voice"):
        library.path_for(name, [])
