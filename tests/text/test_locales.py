"""Numbers in other languages."""

import kitten_text_processing
import pytest
from support import chunks

from kitten_speech.core.options import Options
from kitten_speech.text.normalize.spoken import Speller
from kitten_speech.text.pronounce.lexicon import Lexicon

MINUS = {"es": "menos", "fr": "moins", "de": "minus", "pt": "menos", "it": "meno", "zh": "负", "ja": "マイナス"}
MINUS |= {"ko": "마이너스", "hi": "ऋण", "ar": "ناقص", "ru": "минус", "vi": "âm", "hu": "mínusz", "sv": "minus"}
MINUS |= {"hy": "հանած", "rw": "minus", "en": "minus"}


def spoken(text, language):
    return Speller(language, Options(text="clean", normalize="locale"), Lexicon(), False, print).spoken(text)


@pytest.mark.parametrize("language", kitten_text_processing.SUPPORTED_LANGUAGES)
def test_a_minus_sign_is_never_lost(language):
    for sign in "-\u2212\u2013":
        for shape in ("{}5", "{}3.5", "{}20 €", "{}$20", "€{}7", "({}7%)", "{}12 °C"):
            assert MINUS[language] in spoken("OK " + shape.format(sign), language), shape


def test_past_the_grammars_allowance_dates_are_still_spoken(monkeypatch):
    asked = []
    monkeypatch.setattr(kitten_text_processing, "normalize_text", lambda text, locale: asked.append(text) or "x")
    said = " ".join(chunks(" y ".join(f"{day}.5.1871" for day in range(1, 32)), "Spanish", normalize="locale"))
    assert 0 < len(asked) < 12
    assert said.endswith("treinta y uno de mayo de mil ochocientos setenta y uno.")


def test_a_language_whose_numbers_are_left_keeps_a_plain_sign():
    assert chunks("Es sind \u20135 oder \u22127 \u2013 kalt.", "German") == ["Es sind -5 oder -7, kalt."]


@pytest.mark.parametrize(
    ("language", "text", "wanted"),
    [
        ("de", "1 kg für 12,50 € seit 1990", "ein Kilogramm für zwölf Euro fünfzig seit neunzehnhundertneunzig"),
        (
            "de",
            "am 3. Mai um 14:30 Uhr, der 2. Tag, 1.2.1999",
            "am dritter Mai um vierzehn Uhr dreißig, der zweite Tag, erster Februar neunzehnhundertneunundneunzig",
        ),
        ("es", "el 3 de mayo a las 14:30", "el tres de mayo a las catorce y media"),
        ("fr", "le 1er mai, 1 000 ans", "le premier mai, mille ans"),
        ("ru", "ровно 7%", "ровно семь процентов"),
        ("zh", "2024年5月3日温度-5度", "二零二四年五月三日温度负五度"),
    ],
)
def test_amounts_dates_and_times(language, text, wanted):
    assert spoken(text, language) == wanted
