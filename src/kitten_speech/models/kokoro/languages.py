"""Kokoro's languages, and the phonemes that it was trained on for each. A voice's first letter names its language."""

from kitten_speech.models.kokoro.symbols import english_phonemes
from kitten_speech.models.phoneme import espeak

# Its Japanese and Chinese voices need phonemizers of their own.
ESPEAK_VOICES = {"a": "en-us", "b": "en-gb", "e": "es", "f": "fr-fr", "h": "hi", "i": "it", "p": "pt-br"}
REGIONS = {"b": "GB"}
_TIE = "^"
# Outside English it knows these two-letter sounds as one letter each.
_TIED_SOUNDS = {"d^z": "ʣ", "d^ʒ": "ʤ", "t^s": "ʦ", "t^ʃ": "ʧ", "s^s": "S"}
_TIED_SOUNDS |= {"a^\u026a": "I", "a^ʊ": "W", "e^\u026a": "A", "o^ʊ": "O", "ə^ʊ": "Q", "ɔ^\u026a": "Y"}


def language_of(voice: str) -> str:
    return ESPEAK_VOICES[voice[0]].partition("-")[0]


def load_phonemizer(voice: str) -> None:
    espeak.backend(ESPEAK_VOICES[voice[0]], False if language_of(voice) == "en" else _TIE)


def pronounced(text: str, voice: str) -> str:
    return espeak.pronounced(text, ESPEAK_VOICES[voice[0]])


def phonemes(text: str, voice: str) -> str:
    if language_of(voice) == "en":
        return english_phonemes(text, ESPEAK_VOICES[voice[0]])
    said = espeak.phonemes(text, ESPEAK_VOICES[voice[0]], _TIE)
    for tied, letter in _TIED_SOUNDS.items():
        said = said.replace(tied, letter)
    return said.replace(_TIE, "").replace("-", "")
