"""Sounds that espeak would spell out: "shh", a drawn-out "nooo", the article in "th' end", and a stammer."""

import functools
from collections.abc import Iterator

import regex

from kitten_speech.text.blocks import sub_in_text
from kitten_speech.text.normalize.spans import preceded_by
from kitten_speech.text.pronounce.data_files import read_table, word_classes
from kitten_speech.text.pronounce.ipa import APOSTROPHE, PRIMARY, SECONDARY, VOWELS, Accent, Sounds, starts_with_a_vowel

_DRAWN_OUT = regex.compile(r"(?i)\b(?=[a-z]{0,20}?([a-z])\1\1)[a-z]{3,40}\b")
_CLIPPED = regex.compile(rf"(?i)(?<![\w'\u2019])(th|t|d|y){APOSTROPHE}(?: ?(?=(\p{{L}}{{2,}})))")
_STAMMER = regex.compile(
    r"(?i)(?<![\w'\u2019-])(?:(?P<start>[a-z]{1,3})-|(?P<start>[cstw]h|st), ){1,8}(?=(?P<word>\p{L}{2,}))"
)
# What only looks like an interjection: an initialism, a unit, a date's format or a shell.
_LETTERS = regex.compile(r"(?:SS?H|MM|HM|MHM|TCH|PSH|PFT|EW|AAA|UH|sh)\b|[Ss]sh\b(?![!,.])|(?<=\w )ssh|(?<=\w )[mh]m\b")
# A letter or a prefix that belongs to its word.
_COMPOUND = regex.compile(
    r"(?i)b-(?:ball|boy|block)|c-(?:clamp|class|corp|cell|clef|clip|chord)|d-day|f-flat|g-gauge|s-(?:shape|series)"
    r"|t-(?:test|top|table|type|tub)|(?:e|re|co|de|un|bi|pre|non|sub|mid)-"
)
_FIRST_SOUNDS = regex.compile(
    rf"(?P<consonants>[^{VOWELS}{PRIMARY}{SECONDARY}]*)[{PRIMARY}{SECONDARY}]?(?P<vowel>[{VOWELS}]{{0,2}}ː?)"
)


@functools.cache
def _interjections() -> tuple[regex.Pattern[str], list[str]]:
    patterns, sounds = zip(*read_table("interjections.tsv"), strict=True)
    groups = "|".join(f"({pattern})" for pattern in patterns)
    return regex.compile(rf"(?i)(?<![\w'\u2019])(?:{groups})(?!\w|{APOSTROPHE}\w|-(?!(?:shh+|mm+)\b))"), list(sounds)


def read_interjections(text: str, accent: Accent) -> Iterator[Sounds]:
    pattern, sounds = _interjections()
    for found in pattern.finditer(text):
        if not _LETTERS.match(text, found.start()):
            assert found.lastindex
            yield Sounds(*found.span(), sounds[found.lastindex - 1])


def without_drawn_out_letters(text: str) -> str:
    """Write "nooo" as "no", and "goood" as "good"."""

    def shortened(word: str) -> str:
        spellings = [regex.sub(r"(?i)(.)\1\1+", letters, word).lower() for letters in (r"\1", r"\1\1")]
        known = [each for each in spellings if len(each) > 1 and each in word_classes()]
        if not known or (word.isupper() and len(word) < 5 and not word.endswith("OOO")):  # IEEE
            return word
        return known[-1] if known[-1] in ("good", "too", "soon", "look", "been", "see") else known[0]

    return sub_in_text(_DRAWN_OUT, shortened, text)


def read_clipped_words(text: str, accent: Accent) -> Iterator[Sounds]:
    for found in _CLIPPED.finditer(text):
        letters, word = found[1].lower(), found[2]
        if letters == "th" or found[0].endswith(" ") or word.lower() in word_classes():
            consonant = {"th": "ð", "y": "j"}.get(letters, letters)
            said = accent.phonemize(word.lower())
            if found[0].endswith(" ") or not (starts_with_a_vowel(said) or said.startswith("j")):
                yield Sounds(found.start(), found.end(1) + 1, consonant + ("ɪ" if starts_with_a_vowel(said) else "ə"))
            else:
                yield Sounds(found.start(), found.end(2), consonant + said)


def read_stammers(text: str, accent: Accent) -> Iterator[Sounds]:
    """Say the first sounds of the word, in place of letters' names."""
    for found in _STAMMER.finditer(text):
        starts, word = found.captures("start"), found["word"].lower()
        if not all(word.startswith(start.lower()) for start in starts):
            continue
        is_a_label = starts[0].isupper() and found["word"].islower() and preceded_by(r"\w ", text, found.start())
        is_a_word = starts[0].lower() in word_classes() or starts[0].lower() == word  # no-nonsense, ha-ha
        if len(starts) == 1 and (is_a_label or is_a_word or _COMPOUND.match(text, found.start())):
            continue
        sounds = _FIRST_SOUNDS.match(accent.phonemize(word))
        assert sounds
        for start, place in zip(starts, found.spans("start"), strict=True):
            if regex.search("(?i)[aeiou]", start):
                yield Sounds(*place, sounds["consonants"] + sounds["vowel"])
            else:
                count = len(regex.sub("(?i)(?<=.)h$", "", start)) + sounds[0].startswith(("tʃ", "dʒ"))
                yield Sounds(*place, sounds["consonants"][:count] + "ə")
