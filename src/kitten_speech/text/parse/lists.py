"""The numbers and letters of a list's items."""

from dataclasses import dataclass
from typing import Self

import regex

from kitten_speech.text.parse.tags import Tag

LETTERED = r"(?:lower|upper)-?(?:alpha|latin)"  # as CSS names it
_STYLE = regex.compile(
    rf"(?i)list-style(?:-type)?\s*:[^;]{{0,100}}?(?:(?P<letters>{LETTERED})|none|disc|circle|square)"
)
_LETTERED_CLASS = regex.compile(rf"(?i)\b{LETTERED}\b")


@dataclass
class Numbering:
    next: int
    step: int
    has_letters: bool  # Roman numerals are said as any other numbers are

    @classmethod
    def of(cls, tag: Tag) -> Self | None:
        """Read the start of a list. None if its items have no numbers, or count down from an unknown one."""
        style = _STYLE.search(tag.get("style"))
        counts_down = "reversed" in tag.attributes
        if tag.name != "ol" or (style and not style["letters"]) or (counts_down and not tag.get("start")):
            return None
        has_letters = bool(style or tag.get("type") in ("a", "A") or _LETTERED_CLASS.search(tag.get("class")))
        return cls(_number(tag.get("start"), 1), -1 if counts_down else 1, has_letters)

    def label(self, item: Tag) -> str:
        """Return what the next item is called."""
        number = _number(item.get("value"), self.next)
        self.next = number + self.step
        has_letters = item.get("type") in ("a", "A") if item.get("type") else self.has_letters
        return letters(number) if has_letters and number > 0 else str(number)


def letters(number: int) -> str:
    """Count A to Z, and then on from "A A". Capitals and spaces keep them from being read as words."""
    before, last = divmod(number - 1, 26)
    return f"{letters(before) if before else ''} {chr(ord('A') + last)}".strip()


def _number(written: str, default: int) -> int:
    found = regex.match(r"\s*-?[0-9]{1,9}", written)
    return int(found[0]) if found else default
