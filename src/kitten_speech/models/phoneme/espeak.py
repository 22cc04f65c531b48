"""Text to IPA, with the espeak-ng of the package espeakng-loader."""

import contextlib
import ctypes
import functools
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import regex

from kitten_speech.errors import LoadError
from kitten_speech.text.blocks import Pronunciation, find, sub_in_text

espeak_lock = threading.RLock()  # espeak keeps global state, and each loaded model has a thread
_VOWELS = "aeiouy\u00e6\u0250\u0251\u0252\u0254\u0259\u025a\u025b\u025c\u026a\u028a\u028c\u00f8\u0153"
_LETTER_A = regex.compile(
    r"(?<=\b(?:\p{Ll}+|\p{Lu},?) )A(?= \w)"
    r"|\bA(?= (?:[B-HJ-Z]|squared|cubed|plus|minus|equals|times|over|sub|is)\b(?!-))"
)
_SIBILANTS, _VOICELESS = "sz\u0283\u0292\u02a7\u02a4", "ptkf\u03b8"
_UTF8, _IPA = 1, 2  # modes of espeak_TextToPhonemes


def backend(language: str, tie: str | bool = False, *, marks_languages: bool = False) -> Any:
    """Load phonemizer's back end. `tie` stands between the letters of a sound that is written with two."""
    with espeak_lock:
        return _backend(language, tie, "keep-flags" if marks_languages else "remove-flags")


@functools.cache
def _backend(language: str, tie: str | bool, language_switch: str) -> Any:
    import espeakng_loader
    from phonemizer.backend import EspeakBackend

    EspeakBackend.set_library(espeakng_loader.get_library_path())
    os.environ["ESPEAK_DATA_PATH"] = espeakng_loader.get_data_path()
    quiet = logging.Logger("phonemizer", logging.ERROR)  # its warnings quote the text
    known = EspeakBackend.supported_languages()
    # espeak takes "en" for British English, and "fr" for "fr-fr"; phonemizer wants the full codes.
    names = [name for name in (language, "en-gb" if language == "en" else f"{language}-{language}") if name in known]
    if not names:
        raise LoadError(f"espeak-ng has no language {language!r}, which this voice needs.")
    made = EspeakBackend(
        names[0], preserve_punctuation=True, with_stress=True, tie=tie, language_switch=language_switch, logger=quiet
    )
    _remove_library_copy(made)
    return made


def _remove_library_copy(espeak_backend: Any) -> None:
    """phonemizer loads a temporary copy of espeak, and removes it only at an orderly exit, which a worker never has."""
    api = espeak_backend._espeak._espeak
    folder = Path(api._tempdir)
    (folder / api.library_path.name).unlink()
    with contextlib.suppress(OSError):  # it also holds a link to espeak's data if the path of that is very long
        folder.rmdir()


def phonemes(text: str, language: str, tie: str | bool = False) -> str:
    def phonemize(words: str) -> str:
        with espeak_lock:
            return " ".join(backend(language, tie).phonemize([words.replace("\0", " ")], strip=True)).strip()

    return phonemes_by(phonemize, text, language)


def clauses(text: str, language: str) -> list[tuple[str, str]]:
    """Let espeak cut a text at its clauses. Returns the phonemes of each, and the text that they were made of."""
    pointer = ctypes.pointer(ctypes.c_char_p(text.replace("\0", " ").encode()))
    found, start = [], 0
    with espeak_lock:
        library = backend(language)._espeak._espeak
        while pointer.contents.value is not None:
            said = library.text_to_phonemes(pointer, _UTF8, _IPA) or b""
            rest = pointer.contents.value
            end = len(text) if rest is None else len(text) - len(rest.decode()) - 1  # it has looked one letter ahead
            found.append((said.decode(), text[start:end]))
            start = end
    return found


def phonemes_by(phonemize: Callable[[str], str], text: str, language: str) -> str:
    """Return a text's phonemes. `phonemize` is given the words that have no pronunciation of their own."""
    return _with_pronunciations(_with_the_letter_a(text) if language.startswith("en") else text, phonemize)


def _with_the_letter_a(text: str) -> str:
    """espeak takes the A of "plan A is" and "A squared" for the article, so it is respelled."""
    return sub_in_text(_LETTER_A, lambda letter: "eigh", text)


def _with_pronunciations(text: str, phonemize: Callable[[str], str]) -> str:
    """Return the text's phonemes, with the user's own for each word that has a pronunciation."""
    said, done = "", 0
    for start, end, pronunciation in find(Pronunciation, text):
        ipa, words = pronunciation.ipa, text[done:start]
        # "The" and "a" change with the word after them, so espeak is given one, which is then taken off.
        stand_in = "Anna" if ipa.lstrip("\u02c8\u02cc").startswith(tuple(_VOWELS)) else "Bob"
        before = phonemize(f"{words.strip(' -')} {stand_in}".strip())
        said = _joined(said, regex.sub(r"[\p{L}\p{M}^]+\s*$", "", before).strip())
        said, done = _joined(said, ipa), end
        if possessive := regex.match(r"['\u2019]s\b", text, pos=done):
            said, done = said + _possessive_ending(ipa), possessive.end()
    rest = text[done:].strip(" -") if done else text
    return _joined(said, phonemize(rest) if any(map(str.isalnum, rest)) or not done else rest)


def _joined(first: str, second: str) -> str:
    return first + second if not first or regex.match(r"[,.;:!?]|$", second) else f"{first} {second}"


def _possessive_ending(ipa: str) -> str:
    if ipa.endswith(tuple(_SIBILANTS)):
        return "\u026az"
    return "s" if ipa.endswith(tuple(_VOICELESS)) else "z"
