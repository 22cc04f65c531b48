"""Joins lines, and mends the words that a hyphen has broken at their ends."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

import regex

_BROKEN = regex.compile(
    r"(?<!\p{L})(?P<first>\p{L}++)(?P<hyphen>[-\u2010\u00ad]) *\n *(?=(?P<second>\p{L}+)(?P<compound> \p{L}++-)?)"
)
_PAIR = regex.compile(r"(?<!\p{L})\p{L}++-\p{L}+")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\u3000-\u303f\uff00-\uff65]"
_BREAK_WITHOUT_A_SPACE = regex.compile(rf"(?<={_UNSPACED})\n(?={_UNSPACED})|(?<=\w[-\u2013\u2014])\n(?=\w)")
_FIRST_PARTS = "well half twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_AFTER_A_HANGING_HYPHEN = ("und", "oder")  # as in "Ein- und Ausfahrt"
_BEFORE_A_COMPOUND = ("and", "or", "to")  # as in "pre- and post-war"
SOFT_HYPHEN = "\u00ad"


class Hyphens:
    def __init__(self, text: str) -> None:
        """Learn from the whole document how it spells its words when they are not broken."""
        text = text.lower()
        self._counts = Counter(regex.findall(r"\p{L}+", text) + _PAIR.findall(text, overlapped=True))
        breaks = _BROKEN.finditer(text)
        spellings = Counter(self._spelling(found["first"], found["second"]) for found in breaks)
        # Word processors break lines at the hyphens of compounds, and unless told to, inside no word.
        self._breaks_only_compounds = spellings["hyphenated"] >= 3 and not spellings["closed"]

    def count(self, word: str) -> int:
        return self._counts[word.lower()]

    def join(self, lines: Iterable[str]) -> str:
        return _BREAK_WITHOUT_A_SPACE.sub("", self.mend("\n".join(lines))).replace("\n", " ")

    def mend(self, text: str) -> str:
        return _BROKEN.sub(self._first_part, text)

    def _spelling(self, first: str, second: str) -> Literal["closed", "hyphenated", "unknown"]:
        """Find how the document writes these two parts elsewhere."""
        closed, hyphenated = self.count(f"{first}{second}"), self.count(f"{first}-{second}")
        if hyphenated > closed:
            return "hyphenated"
        return "closed" if closed else "unknown"

    def _first_part(self, found: regex.Match[str]) -> str:
        first, second = found["first"], found["second"]
        spelling = self._spelling(first, second)
        if spelling == "closed" or found["hyphen"] == SOFT_HYPHEN:
            return first
        if second in _AFTER_A_HANGING_HYPHEN or (second in _BEFORE_A_COMPOUND and found["compound"]):
            return f"{first}- "
        is_a_label = len(first) == 1 or (first.isupper() and not second.isupper())  # "x-ray", "HIV-negative"
        looks_like_a_compound = is_a_label or second.istitle() or first.lower() in _FIRST_PARTS
        if spelling == "hyphenated" or looks_like_a_compound or self._breaks_only_compounds:
            return f"{first}-"
        return first
