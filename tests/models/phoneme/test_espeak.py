"""What a phoneme model is given."""

import pytest

from kitten_speech.models.kokoro import languages
from kitten_speech.models.phoneme.espeak import phonemes
from kitten_speech.text.parse.markup import read_tags


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("[Siobhan](/ʃɪvˈɔːn/), come.", "ʃɪvˈɔːn, kˈʌm."),
        ("A [X](/bˈiː/) and the [Y](/ˈæn/)!", "ɐ bˈiː ænd ðɪ ˈæn!"),
        ("[X](/kˈæt/)'s, [Y](/ɹˈɑs/)'s [Z](/dˈɑɡ/)'s.", "kˈæts, ɹˈɑsɪz dˈɑɡz."),
    ],
)
def test_a_pronunciation_takes_its_words_place(text, wanted):
    assert phonemes(read_tags(text), "en-us") == wanted


def test_the_letter_a_is_not_the_article():
    assert phonemes("A dog has A squared.", "en-us") == "ɐ dˈɑːɡ hɐz ˈeɪ skwˈɛɹd."


def test_kokoro_knows_an_affricate_as_one_letter_outside_english():
    assert languages.phonemes("mucho", "ef_dora") == "mˈuʧo"
