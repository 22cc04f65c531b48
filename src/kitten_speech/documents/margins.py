"""Takes page numbers and running heads off printed pages."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

EDGE_ROWS = 2  # at the top of a page, and at its bottom
APART = 1.4  # times the usual distance between lines
_PAGE_NUMBER = regex.compile(r"\W*(?i:(?:page|p\.|seite) ?)?(?:\d{1,5}|[ivxl]{1,7})(?: ?(?:of|/) ?\d{1,5})?\W*")


@dataclass(frozen=True)
class Line:
    text: str
    page: int
    y: float  # of its baseline, growing down the page
    left: float
    right: float
    size: float
    starts_with_a_mark: bool = False  # of a note. The text is without it


def without_margins(pages: Sequence[Sequence[Line]], text_size: float, line_distance: float) -> list[list[Line]]:
    """A running head stands apart at a page's edge, and repeats. A number in it may follow the page's."""
    at_an_edge = [line for page in pages for line in _edge_lines(page, text_size, line_distance)]
    pages_with: defaultdict[object, set[int]] = defaultdict(set)
    for line in at_an_edge:
        for key in _keys(line):
            pages_with[key].add(line.page)
    enough = 2 if len(pages) <= 6 else 3

    def is_known(line: Line) -> bool:
        repeats = any(len(pages_with[key]) >= enough for key in _keys(line))
        # "Chapter 2" at the top of page 2 counts along with the pages, too.
        starts_a_chapter = regex.fullmatch(r"(?i)(?:chapter|part) \d+\W*", line.text) is not None
        if starts_a_chapter:
            repeats = len(pages_with[line.text, round(line.y), line.size]) >= enough
        return repeats or _PAGE_NUMBER.fullmatch(line.text) is not None

    dropped = set(filter(is_known, at_an_edge))
    # A short chapter's own head does not repeat, but it stands where the others do.
    lines_at = Counter((round(line.y), line.size) for page in pages for line in page)
    dropped_at = Counter((round(line.y), line.size) for line in dropped if not _PAGE_NUMBER.fullmatch(line.text))
    dropped |= {
        line
        for line in at_an_edge
        if not line.starts_with_a_mark
        and 2 * dropped_at[place := (round(line.y), line.size)] >= max(lines_at[place], 3)
    }
    return [[line for line in page if line not in dropped] for page in pages]


def _edge_lines(page: Sequence[Line], text_size: float, line_distance: float) -> Iterator[Line]:
    """Those of the outermost rows that a gap or a smaller size sets apart from the text."""
    rows = sorted({round(line.y) for line in page})
    for from_the_edge in (rows, rows[::-1]):
        for count in range(1, min(EDGE_ROWS, len(rows)) + 1):
            is_last = count == len(rows)
            is_apart = is_last or abs(from_the_edge[count] - from_the_edge[count - 1]) > APART * line_distance
            outer = [line for line in page if round(line.y) in from_the_edge[:count]]
            if any(line.size > 1.12 * text_size for line in outer):
                break
            if is_apart or all(line.size < text_size or _PAGE_NUMBER.fullmatch(line.text) for line in outer):
                yield from outer
            if is_apart:
                break


def _keys(line: Line) -> Iterator[object]:
    """What stays the same from page to page, if this line is a running head."""
    yield line.text, round(line.y), line.size
    for number in regex.finditer(r"\b[0-9]{1,5}\b", line.text):
        yield line.text[: number.start()], int(number[0]) - line.page, line.text[number.end() :], round(line.y)
