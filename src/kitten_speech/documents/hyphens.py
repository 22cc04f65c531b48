"""Joins lines, and mends the words that a hyphen has broken at their ends."""

from collections import Counter
from collections.abc import Iterable

import regex

_BROKEN = regex.compile(r"(?<!\p{L})(?P<first>\p{L}++)[-\u2010\u00ad] *\n *(?=(?P<second>\p{L}+))")
_FIRST_PARTS = "well half twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905


class Hyphens:
    def __init__(self, texts: Iterable[str]) -> None:
        """`texts` is the whole document, which shows how it spells its words when they are not broken."""
        self._words = Counter(word for text in texts for word in regex.findall(r"\p{L}+(?:-\p{L}+)?", text.lower()))

    def join(self, lines: Iterable[str]) -> str:
        return self.mend("\n".join(lines)).replace("\n", " ")

    def mend(self, text: str) -> str:
        return _BROKEN.sub(self._first_part, text)

    def _first_part(self, found: regex.Match[str]) -> str:
        first, second = found["first"], found["second"]
        closed, hyphenated = self._words[f"{first}{second}".lower()], self._words[f"{first}-{second}".lower()]
        is_a_compound = hyphenated > closed
        if not closed and not hyphenated:
            is_a_compound = second.istitle() or (first.lower() in _FIRST_PARTS)
        return f"{first}-" if is_a_compound else first
