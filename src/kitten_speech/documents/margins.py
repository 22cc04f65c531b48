"""Takes page numbers and running heads off printed pages."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

EDGE_ROWS = 2  # at the top of a page, and at its bottom
APART = 1.4  # times the usual distance between lines
LARGE = 1.12  # times the text's size
NEARBY_PAGES = 4
MIN_REPEATS, SHORT_DOCUMENT_PAGES = 3, 6  # in a short document, two are enough
_ROMAN = r"(?=[ivxl])(?:xl|l?x{0,3})(?:ix|iv|v?i{0,3})"
_PAGE_NUMBER = regex.compile(
    r"[^\w\"\p{Pi}]*(?P<word>(?i:page|p\.|seite) ?)?"
    rf"(?:(?P<number>[0-9]{{1,5}})|{_ROMAN})(?P<total> ?(?:of|/|von) ?\d{{1,5}})?\W*"
)
_NUMBER = regex.compile(r"\b[0-9]{1,5}\b")
_CHAPTER_AND_NUMBER = regex.compile(r"(?i)(?:chapter|part) \d+\W*")


@dataclass(frozen=True)
class Line:
    text: str
    page: int
    y: float  # of its baseline, growing down the page
    left: float
    right: float
    size: float
    own_mark: str = ""  # the raised mark that it starts with, as a note does. The text is without it
    references: tuple[str, ...] = ()  # its other raised marks, which refer to notes
    is_slanted: bool = False

    @property
    def row(self) -> tuple[int, float]:
        """What is the same for the lines that have one place on different pages."""
        return round(self.y), self.size


def without_margins(pages: Sequence[Sequence[Line]], text_size: float, line_distance: float) -> list[list[Line]]:
    """The pages without their numbers, running heads and watermarks."""
    pages = _without_watermarks(pages)
    edges = [list(dict.fromkeys(_edge_lines(page, text_size, line_distance))) for page in pages]
    dropped = _page_numbers(pages, edges, text_size) | _running_heads(pages, edges, text_size)
    return [[line for line in page if line not in dropped] for page in pages]


def _without_watermarks(pages: Sequence[Sequence[Line]]) -> list[list[Line]]:
    slanted = Counter(line.text for page in pages for line in page if line.is_slanted)
    return [[line for line in page if not (line.is_slanted and slanted[line.text] > 1)] for page in pages]


def _edge_lines(page: Sequence[Line], text_size: float, line_distance: float) -> Iterator[Line]:
    """Those of the outermost rows that a gap or a smaller size sets apart from the text, and numbers beside it."""
    rows = sorted({round(line.y) for line in page})
    for from_the_edge in (rows, rows[::-1]):
        for count in range(1, min(EDGE_ROWS, len(rows)) + 1):
            is_last = count == len(rows)
            is_apart = is_last or abs(from_the_edge[count] - from_the_edge[count - 1]) > APART * line_distance
            outer = [line for line in page if round(line.y) in from_the_edge[:count]]
            if is_apart or all(line.size < text_size or _PAGE_NUMBER.fullmatch(line.text) for line in outer):
                yield from outer
            if is_apart:
                break
    if text := [line for line in page if not line.text.isdecimal()]:
        left, right = min(line.left for line in text), max(line.right for line in text)
        yield from (line for line in page if line.right < left or line.left > right)


def _page_numbers(pages: Sequence[Sequence[Line]], edges: Sequence[Sequence[Line]], text_size: float) -> set[Line]:
    """A year that ends a paragraph, or a chapter's number, can be alone at a page's edge too.

    A page's number counts along with the pages near it, or has a row that most pages have a number in.
    """
    offsets = [{int(each) - line.page for line in edge for each in _NUMBER.findall(line.text)} for edge in edges]
    numbers = [[line for line in edge if _PAGE_NUMBER.fullmatch(line.text)] for edge in edges]
    in_row = Counter(line.row for page in numbers for line in page)

    def is_in_the_usual_row(line: Line) -> bool:
        return in_row[line.row] > max(len(pages) / 2, 1)

    def counts_along(line: Line) -> bool:
        found = _PAGE_NUMBER.fullmatch(line.text)
        if found is None or line.size > LARGE * text_size:
            return False
        if found["word"] or found["total"] or not found["number"]:  # "Page 3", "3 of 9" and "iii" leave no doubt
            return True
        offset = int(found["number"]) - line.page
        nearby = offsets[max(line.page - NEARBY_PAGES, 0) : line.page + NEARBY_PAGES + 1]
        is_lowest = line.y == max(each.y for each in pages[line.page])
        return sum(offset in each for each in nearby) > 1 or (offset == 1 and is_lowest)

    dropped: set[Line] = set()
    for page in numbers:
        dropped.update(list(filter(is_in_the_usual_row, page)) or filter(counts_along, page))
    return dropped


def _running_heads(pages: Sequence[Sequence[Line]], edges: Sequence[Sequence[Line]], text_size: float) -> set[Line]:
    """A running head repeats in a row that the text does not use. A number in it may count along with the pages."""
    candidates = [line for edge in edges for line in edge if not line.own_mark and not line.text.isdecimal()]
    pages_with: defaultdict[object, set[int]] = defaultdict(set)
    for line in candidates:
        for key in _keys(line):
            pages_with[key].add(line.page)
    enough = MIN_REPEATS if len(pages) > SHORT_DOCUMENT_PAGES else 2

    def repeats(line: Line) -> bool:
        count = max(len(pages_with[key]) for key in _keys(line))
        if line.size > LARGE * text_size:  # as a title is, which several chapters may share
            return count >= max(MIN_REPEATS, 0.4 * len(pages))
        return count >= enough

    repeated = set(filter(repeats, candidates))
    lines_in = Counter(line.row for page in pages for line in page if not line.text.isdecimal())
    repeated_in = Counter(line.row for line in repeated)
    heads = {line for line in repeated if repeated_in[line.row] >= lines_in[line.row] / 4}
    # A short chapter's own head does not repeat, but it stands where the others do.
    return heads | {line for line in candidates if 2 * repeated_in[line.row] >= max(lines_in[line.row], MIN_REPEATS)}


def _keys(line: Line) -> Iterator[object]:
    """What stays the same from page to page, if this line is a running head."""
    yield line.text, line.row
    if _CHAPTER_AND_NUMBER.fullmatch(line.text):  # "Chapter 2" on page 2 counts along with the pages, too
        return
    for number in _NUMBER.finditer(line.text):
        yield line.text[: number.start()], int(number[0]) - line.page, line.text[number.end() :], round(line.y)
