"""The step between English words and phonemes, which settles what espeak would get wrong from the spelling."""

from collections.abc import Iterable

from kitten_speech.text import source
from kitten_speech.text.blocks import MASK, Pronunciation, masked
from kitten_speech.text.pronounce import capitals, interjections
from kitten_speech.text.pronounce.homographs import read_homographs
from kitten_speech.text.pronounce.ipa import Accent, Sounds
from kitten_speech.text.pronounce.names import read_names
from kitten_speech.text.pronounce.respelling import with_english_respellings

VERSION = 1  # raise it when a text comes out differently, so that batches and books speak such rows again


def pronounce(text: str, accent: Accent) -> str:
    """Give IPA to the words that need it, as pieces of the text. The user's own pronunciations stay."""
    text = with_english_respellings(text, accent)
    for read in (interjections.read_interjections, interjections.read_stammers):
        text = _with_sounds(text, read(str(text), accent))
    text = capitals.capitals_as_words(interjections.without_drawn_out_letters(text))
    for read in (interjections.read_clipped_words, capitals.read_initialisms, read_homographs, read_names):
        text = _with_sounds(text, read(str(text), accent))
    return text


def _with_sounds(text: str, found: Iterable[Sounds]) -> str:
    plain, parts, done = masked(text), [], 0
    for start, end, ipa in found:
        if start >= done and MASK not in plain[start:end]:
            parts += [text[done:start], source.typed(text[start:end], Pronunciation(ipa))]
            done = end
    return source.join([*parts, text[done:]]) if parts else text
