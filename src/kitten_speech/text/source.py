"""Text that knows where it stood in the input, through every cut and replacement on its way to a model.

A slice, a sum and a stripped text keep their places, and so do this module's functions. All else gives a plain `str`,
which stands nowhere in the input.
"""

import bisect
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self, SupportsIndex

import regex

_GROUP_IN_A_TEMPLATE = regex.compile(r"\\(?|(\d)|g<(\w+)>)")
_ODD_SPACE = regex.compile(r"[\s\x1c-\x1f]{2,}+|(?! )[\s\x1c-\x1f]")  # white space as `str.split` knows it


class _Run(NamedTuple):
    """Says that `size` characters from `at` on stand for input[start:end]."""

    at: int
    size: int
    start: int
    end: int

    @property
    def is_literal(self) -> bool:
        """Whether each character stands for one. The "&" of "&amp;" stands for all five."""
        return self.size == self.end - self.start

    def within(self, first: int, last: int) -> "_Run":
        """Return the run as the slice [first:last] has it."""
        at, stop = max(self.at, first), min(self.at + self.size, last)
        if self.is_literal:
            return _Run(at - first, stop - at, self.start + at - self.at, self.start + stop - self.at)
        return _Run(at - first, stop - at, self.start, self.end)


class SourceText(str):
    runs: Sequence[_Run]  # in order. What we have added to the text is in none

    def __new__(cls, text: str, runs: Sequence[_Run] | None = None) -> Self:
        self = super().__new__(cls, text)
        self.runs = _runs(text) if runs is None else runs
        return self

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        text = super().__getitem__(key)
        if not text or not isinstance(key, slice) or key.step:
            return text
        first, last, _ = key.indices(len(self))
        lowest = bisect.bisect_right(self.runs, first, key=lambda run: run.at + run.size)
        highest = bisect.bisect_left(self.runs, last, key=lambda run: run.at)
        return SourceText(text, [run.within(first, last) for run in self.runs[lowest:highest]])

    def __add__(self, other: str) -> str:
        return join([self, other])

    def __radd__(self, other: str) -> str:
        return join([other, self])

    def lstrip(self, chars: str | None = None, /) -> str:
        return self[len(self) - len(super().lstrip(chars)) :]

    def rstrip(self, chars: str | None = None, /) -> str:
        return self[: len(super().rstrip(chars))]

    def strip(self, chars: str | None = None, /) -> str:
        return self.lstrip(chars).rstrip(chars)


def _runs(text: str) -> Sequence[_Run]:
    return text.runs if isinstance(text, SourceText) else ()


def located(text: str, offset: int = 0) -> SourceText:
    """Mark a text as the input from `offset` on, unless it knows its place already."""
    if isinstance(text, SourceText):
        return text
    return SourceText(text, [_Run(0, len(text), offset, offset + len(text))] if text else [])


def span(text: str) -> tuple[int, int] | None:
    """Return the start and the end of what the text stands for in the input. None if it stands for nothing."""
    runs = _runs(text)
    return (min(run.start for run in runs), max(run.end for run in runs)) if runs else None


def in_place_of(original: str, text: str) -> str:
    """Let `text` stand for all that `original` stands for."""
    if text == original:
        return original
    place = span(original)
    return SourceText(text, [_Run(0, len(text), *place)]) if place and text else text


def find_in(original: str, text: str) -> str:
    """Place `text` where `original` has it last, or else in the place of all of it."""
    at = original.rfind(text)
    return original[at : at + len(text)] if at >= 0 else in_place_of(original, text)


def join(parts: Iterable[str], separator: str = "") -> str:
    parts = list(parts)
    runs: list[_Run] = []
    offset = 0
    for part in parts:
        for each in _runs(part):
            run = _Run(each.at + offset, each.size, each.start, each.end)
            if runs and _are_one(runs[-1], run):
                before = runs.pop()
                run = _Run(before.at, before.size + run.size, before.start, run.end)
            runs.append(run)
        offset += len(part) + len(separator)
    text = separator.join(parts)
    return SourceText(text, runs) if runs else text


def _are_one(first: _Run, second: _Run) -> bool:
    return first.at + first.size == second.at and first.end == second.start and first.is_literal and second.is_literal


def split(pattern: regex.Pattern[str], text: str) -> list[str]:
    edges = [0, *(edge for found in pattern.finditer(text) for edge in found.span()), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def group(found: regex.Match[str], name: int | str = 0) -> str:
    """Return a group of a match with its places, which `found[name]` has lost."""
    start, end = found.span(name)
    return found.string[start:end]


def sub(pattern: regex.Pattern[str], replacement: str | Callable[[regex.Match[str]], str], text: str) -> str:
    """Do as `pattern.sub`. A replacement that has no places of its own stands for what it replaces."""
    if not _runs(text):
        return pattern.sub(replacement, text)
    parts, done = [], 0
    for found in pattern.finditer(text):
        new = replacement(found) if callable(replacement) else _expand(replacement, found)
        if new != found[0]:
            parts += [text[done : found.start()], new if _runs(new) else in_place_of(group(found), new)]
            done = found.end()
    return join([*parts, text[done:]]) if parts else text


def _expand(template: str, found: regex.Match[str]) -> str:
    if "\\" not in template:
        return template
    return join(
        group(found, int(part) if part.isdecimal() else part) if number % 2 else found.expand(part)
        for number, part in enumerate(_GROUP_IN_A_TEMPLATE.split(template))
    )


def single_spaced(text: str) -> str:
    """Turn each stretch of white space into one space."""
    return sub(_ODD_SPACE, " ", text)
