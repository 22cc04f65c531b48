"""English sounds in IPA, as espeak writes them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import regex

PRIMARY, SECONDARY = "ˈˌ"
VOWELS = "aeiouyæɐɑɒɔəɚɛɜɪʊʌøœᵻ"
APOSTROPHE = "['’]"
# A word may have an ending after an apostrophe. One in -'s has the group `possessive`.
WORD = rf"(?P<word>\p{{L}}[\p{{L}}\p{{M}}]*+(?:{APOSTROPHE}(?![sS]\b)\p{{L}}++)*+)(?P<possessive>{APOSTROPHE}[sS]\b)?"
_SIBILANTS, _VOICELESS = "szʃʒʧʤ", "ptkfθ"


@dataclass(frozen=True)
class Accent:
    """How one English voice says words. All that are not American are given British readings."""

    is_american: bool
    phonemize: Callable[[str], str]
    phonemize_in_american: Callable[[str], str]


class Sounds(NamedTuple):
    """What to say for a stretch of a text."""

    start: int
    end: int
    ipa: str


def starts_with_a_vowel(ipa: str) -> bool:
    return ipa.lstrip(PRIMARY + SECONDARY).startswith(tuple(VOWELS))


def with_s(ipa: str) -> str:
    """Add the ending of a plural or a possessive."""
    if ipa.endswith(tuple(_SIBILANTS)):
        return ipa + "ɪz"
    return ipa + ("s" if ipa.endswith(tuple(_VOICELESS)) else "z")


def with_stress(ipa: str, mark: str) -> str:
    """Give a word this mark of stress, or for "" none, in the place of its own or else at its first vowel."""
    before, after = regex.split(PRIMARY if PRIMARY in ipa else f"(?=[{VOWELS}]|$)", ipa, maxsplit=1)
    return before.replace(SECONDARY, "") + mark + after.replace(SECONDARY, "").replace(PRIMARY, "")
