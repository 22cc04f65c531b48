"""Text to a Piper voice's phonemes and ids, as piper-tts makes them: espeak says where clauses and sentences end."""

import unicodedata
from functools import partial

import regex

from kitten_speech.models.phoneme import espeak
from kitten_speech.models.piper.voices import PiperVoice
from kitten_speech.text.blocks import Pronunciation, find

_END = "\n"  # of a sentence
# What a clause gets for its last mark. The marks that need no space after them, as in Chinese, leave no symbol.
_MARKS = {
    "." + _END: ".\u06d4\u1362\u1803\ufe52\uff61",
    "?" + _END: "?\u037e\u061f\u1367\u2047\ufe56",
    "!" + _END: "!\u203c\ufe57",
    ", ": ",\u055d\u060c\u0f14\u1363\u1802\ufe50\ufe51\uff64",
    ": ": ":\u1365\u1366\ufe55",
    "; ": ";\u0387\u061b\u1364\u2013\u2014\ufe54",
    _END: "\u0589\u0964\u0965\u0df4\u0f0d\u0f0e\u10fb\u1368\u2029\u3002\uff01\uff0e\uff1f",
}
_ENDINGS = {mark: ending for ending, marks in _MARKS.items() for mark in marks}
_LAST_MARK = regex.compile(r"(?r)(?:(?<![?!])([?!])[?!,.;:]*|(?<!\.\.)(\S))\s*$")  # "?!" counts as its first
_LANGUAGE_SWITCH = regex.compile(r"\([^)]+\)")


def sentences(text: str, voice: PiperVoice, *, matches_makers: bool = False) -> list[str]:
    """Return the phonemes of each sentence. With `matches_makers`, espeak alone decides how English words sound."""
    if voice.phoneme_type == "text":
        known = voice.config["phoneme_id_map"]
        letters = "".join(each if each in known else each.lower() for each in unicodedata.normalize("NFD", text))
        return regex.split(r"(?<=[.!?])\s+", letters)
    return espeak_sentences(text, voice.espeak_voice, matches_makers=matches_makers)


def espeak_sentences(text: str, language: str, *, matches_makers: bool = False) -> list[str]:
    text = text if matches_makers else espeak.pronounced(text, language)
    said = espeak.phonemes_by(partial(_with_marks, language=language), text, language)
    if find(Pronunciation, text):  # the marks between two such words do not pass through espeak
        said = regex.sub(r"(?<=[.!?]) +", _END, said)
    return [each for each in unicodedata.normalize("NFD", said).split(_END) if each]


def _with_marks(text: str, language: str) -> str:
    said = (
        _LANGUAGE_SWITCH.sub("", phonemes) + _ending(written) for phonemes, written in espeak.clauses(text, language)
    )
    return "".join(said).removesuffix(_END)


def _ending(clause: str) -> str:
    if clause[len(clause.rstrip()) :].count("\n") > 1:  # a paragraph's end
        return _END
    found = _LAST_MARK.search(clause)
    return _ENDINGS.get(found[1] or found[2], "") if found else ""


def tokens(phonemes: str, voice: PiperVoice) -> list[tuple[str, int]]:
    """List the start, then each phoneme with a pad on both sides, then the end. Empty if there are only marks.

    Each id comes with its phoneme, or with "".
    """
    table, renamed = voice.config["phoneme_id_map"], voice.config.get("phoneme_map", {})
    clusters = ["".join(each) for each in voice.config.get("vowel_clusters") or ()]  # which have one id each
    symbols = regex.findall(r"(?s)\L<clusters>|.", phonemes, clusters=clusters) if clusters else phonemes
    known = [each for symbol in symbols for each in renamed.get(symbol, [symbol]) if each in table]
    if not any(each.isalpha() for each in known):
        return []
    listed = []
    for phoneme in ("^", *known):
        listed += [(phoneme, each) for each in table[phoneme]] + [("", each) for each in table["_"]]
    return listed + [("", each) for each in table["$"]]
