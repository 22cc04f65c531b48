"""Text that knows where it stood in the input, through every cut and replacement on its way to a model.

It also knows the type of each stretch that is more than words, such as a pause. `blocks` has those types.
A slice, a sum and a stripped text keep both, and so do this module's functions. All else gives a plain `str`, which
stands nowhere in the input and has only words.
"""

import bisect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, SupportsIndex

import regex

_GROUP_IN_A_TEMPLATE = regex.compile(r"\\(?|(\d)|g<(\w+)>)")
_ODD_SPACE = regex.compile(r"[\s\x1c-\x1f]{2,}+|(?! )[\s\x1c-\x1f]")  # white space as `str.split` knows it


# (first, last, start, end) says that text[first:last] stands for input[start:end]: character by character if both
# are as long, and else as a whole, as "&" does for "&amp;". It is a plain tuple, since a text has many.
_Run = tuple[int, int, int, int]
TypedSpan = tuple[int, int, Any]  # (first, last, piece) says what text[first:last] is


class SourceText(str):
    runs: Sequence[_Run]  # in order. What we have added to the text is in none
    typed_spans: Sequence[TypedSpan]  # in order

    def __new__(cls, text: str, runs: Sequence[_Run] | None = None, spans: Sequence[TypedSpan] | None = None) -> Self:
        self = str.__new__(cls, text)
        self.runs = _runs(text) if runs is None else runs
        self.typed_spans = typed_spans(text) if spans is None else spans
        return self

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        text = str.__getitem__(self, key)
        if not text or not isinstance(key, slice) or key.step:
            return text
        if len(text) == len(self):
            return SourceText(text, self.runs, self.typed_spans)
        first, last, _ = key.indices(len(self))
        spans = self.typed_spans and _add_spans([], self.typed_spans, first, last, 0)
        return SourceText(text, _add_runs([], self.runs, first, last, 0), spans)

    def __add__(self, other: str) -> str:
        return join([self, other])

    def __radd__(self, other: str) -> str:
        return join([other, self])

    def lstrip(self, chars: str | None = None, /) -> str:
        start = len(self) - len(str.lstrip(self, chars))
        return self[start:] if start else self

    def rstrip(self, chars: str | None = None, /) -> str:
        end = len(str.rstrip(self, chars))
        return self[:end] if end < len(self) else self

    def strip(self, chars: str | None = None, /) -> str:
        return self.lstrip(chars).rstrip(chars)


def _runs(text: str) -> Sequence[_Run]:
    return text.runs if isinstance(text, SourceText) else ()


def _add_runs(runs: list[_Run], more: Sequence[_Run], lowest: int, highest: int, offset: int) -> list[_Run]:
    """Add the runs of the characters `lowest` to `highest` of another text, which come to stand at `offset`."""
    shift = offset - lowest
    for index in range(max(bisect.bisect_left(more, (lowest,)) - 1, 0), len(more)):
        first, last, start, end = more[index]
        if first >= highest:
            break
        before, after = lowest - first if lowest > first else 0, last - highest if last > highest else 0
        if last - first == end - start:
            start, end = start + before, end - after
        first, last = first + before + shift, last - after + shift
        if first >= last:
            continue
        if runs and runs[-1][1] == first and runs[-1][3] == start and last - first == end - start:
            earlier_first, _, earlier_start, _ = runs[-1]
            if first - earlier_first == start - earlier_start:
                runs[-1] = (earlier_first, last, earlier_start, end)
                continue
        runs.append((first, last, start, end))
    return runs


def typed_spans(text: str) -> Sequence[TypedSpan]:
    return text.typed_spans if isinstance(text, SourceText) else ()


def _add_spans(
    spans: list[TypedSpan], more: Sequence[TypedSpan], lowest: int, highest: int, offset: int
) -> list[TypedSpan]:
    """Do as `_add_runs`. The parts of one piece become one again, with whatever has come between them."""
    for index in range(bisect.bisect_right(more, lowest, key=lambda span: span[1]), len(more)):
        first, last, piece = more[index]
        if first >= highest:
            break
        first, last = max(first, lowest) + offset - lowest, min(last, highest) + offset - lowest
        if spans and spans[-1][2] is piece:
            first = spans.pop()[0]
        spans.append((first, last, piece))
    return spans


def typed(text: str, piece: object) -> SourceText:
    """Make all of a text one piece. Each piece must be an object of its own."""
    return SourceText(text, spans=[(0, len(text), piece)] if text else [])


def located(text: str, offset: int = 0) -> SourceText:
    """Mark a text as the input from `offset` on, unless it knows its place already."""
    if isinstance(text, SourceText):
        return text
    return SourceText(text, [(0, len(text), offset, offset + len(text))] if text else [])


def span(text: str) -> tuple[int, int] | None:
    """Return the start and the end of what the text stands for in the input. None if it stands for nothing."""
    runs = _runs(text)
    return (min(start for _, _, start, _ in runs), max(end for _, _, _, end in runs)) if runs else None


def places(text: str) -> list[tuple[int, int]]:
    """Do as `span`, but for each stretch of the text alone."""
    return [(start, end) for _, _, start, end in _runs(text)]


def in_place_of(original: str, text: str) -> str:
    """Let `text` stand for all that `original` stands for."""
    if text == original:
        return original
    if not text or not isinstance(original, SourceText):
        return text
    place = span(original)
    whole = [piece for first, last, piece in original.typed_spans if last - first == len(original)]
    return SourceText(text, [(0, len(text), *place)] if place else [], [(0, len(text), piece) for piece in whole])


def find_in(original: str, text: str) -> str:
    """Place `text` where `original` has it last, or else in the place of all of it."""
    at = original.rfind(text)
    return original[at : at + len(text)] if at >= 0 else in_place_of(original, text)


def join(parts: Iterable[str], separator: str = "") -> str:
    parts = list(parts)
    runs: list[_Run] = []
    spans: list[TypedSpan] = []
    offset = 0
    for part in parts:
        if isinstance(part, SourceText):
            _add_runs(runs, part.runs, 0, len(part), offset)
            if part.typed_spans:
                _add_spans(spans, part.typed_spans, 0, len(part), offset)
        offset += len(part) + len(separator)
    text = separator.join(parts)
    return SourceText(text, runs, spans) if runs or spans else text


def split(pattern: regex.Pattern[str], text: str) -> list[str]:
    edges = [0, *(edge for found in pattern.finditer(text) for edge in found.span()), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def group(found: regex.Match[str], name: int | str = 0) -> str:
    """Return a group of a match with its places, which `found[name]` has lost."""
    start, end = found.span(name)
    return found.string[start:end]


def sub(pattern: regex.Pattern[str], replacement: str | Callable[[regex.Match[str]], str], text: str) -> str:
    """Do as `pattern.sub`. A replacement that has no places of its own stands for what it replaces."""
    if not isinstance(text, SourceText):
        return pattern.sub(replacement, text)
    parts, done = [], 0
    for found in pattern.finditer(text):
        new = replacement(found) if callable(replacement) else _expand(replacement, found)
        if new != found[0]:
            has_its_own = not new or isinstance(new, SourceText)
            parts += [text[done : found.start()], new if has_its_own else in_place_of(group(found), new)]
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
