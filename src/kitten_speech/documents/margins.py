"""Takes page numbers, running heads and watermarks off printed pages.

A line that repeats at a page's edge may be the result in each of a stack of letters, so repeating is never enough.
"""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import regex

from kitten_speech.documents.document import ends_a_sentence, title_words
from kitten_speech.documents.line import LARGE, Line
from kitten_speech.documents.page_numbers import PageNumber, counting_with_the_pages
from kitten_speech.text.omission import Omission

EDGE_ROWS = 2  # at the top of a page, and at its bottom
APART = 1.4  # times the usual distance between lines
MARGIN = 0.2  # of the page's height
LARGEST_PAGE_NUMBER = 1.5  # times the text's size
WATERMARKED_SHARE = 0.8  # of the pages
_BREAKS_OFF = regex.compile(r"(?:\S+ ){4}\S*[\p{Ll},-]$|\p{Lo}{8}$")  # the end of a line of prose
_GOES_ON = regex.compile(r"[\p{Ll}\p{Lo}]")
# A lowercase word, a value after a colon, or a figure that is no year.
_STATES_SOMETHING = regex.compile(r"\b(?!with\b|from\b)\p{Ll}{4}|: ?\S|(?<!\d)(?!(?:19|20)\d\d\b)\d|\p{Sc}")


@dataclass(frozen=True)
class _Row:
    """The lines that have one place at the edge of different pages."""

    lines: list[Line]
    is_in_the_margin: bool
    interrupts: bool  # a sentence that runs from one page to the next, as no text of the document can
    scale: float  # of its type to the text's

    @property
    def is_at_the_top(self) -> bool:
        return self.lines[0].depth < 0.5


def without_margins(
    pages: Sequence[Sequence[Line]], text_size: float, line_distance: float, omissions: list[Omission]
) -> list[list[Line]]:
    """Return the pages without their numbers, running heads and watermarks, which are added to `omissions`."""
    watermarks = _watermarks(pages, text_size)
    text_pages = [[line for line in page if line not in watermarks] for page in pages]
    edges = [line for page in text_pages for line in dict.fromkeys(_edge_lines(page, text_size, line_distance))]
    rows = _rows(text_pages, edges, text_size)
    numbers = _page_numbers(rows, len(pages))
    text_sizes = _sizes_by_title(text_pages, {line for row in rows if row.scale < LARGE for line in row.lines})
    heads = {line for row in rows for line in _running_heads(row, numbers, text_sizes)}

    def kept(line: Line) -> Iterator[Line]:
        if line in watermarks or line in heads:
            omissions.append(Omission(line.text, "watermark" if line in watermarks else "running head or foot"))
        elif line in numbers:
            rest = numbers[line].rest
            omissions.append(Omission(line.text.replace(rest, "").strip(), "page number"))
            if rest:
                yield line.with_text(rest)
        else:
            yield line

    return [[each for line in page for each in kept(line)] for page in pages]


def _watermarks(pages: Sequence[Sequence[Line]], text_size: float) -> set[Line]:
    """Find the large slanted text that nearly every page has. A stamp on some of them says something about those."""
    slanted = [line for page in pages for line in page if line.is_slanted and line.size >= LARGE * text_size]
    counts = Counter(text for text, _ in {(line.text, line.page) for line in slanted})
    return {line for line in slanted if counts[line.text] >= max(2, WATERMARKED_SHARE * len(pages))}


def _edge_lines(page: Sequence[Line], text_size: float, line_distance: float) -> Iterator[Line]:
    """Yield those of the outermost rows that a gap or a smaller size sets apart, and the numbers beside the text."""
    rows = sorted({round(line.y) for line in page})
    for from_the_edge in (rows, rows[::-1]):
        for count in range(1, min(EDGE_ROWS, len(rows)) + 1):
            is_last = count == len(rows)
            is_apart = is_last or abs(from_the_edge[count] - from_the_edge[count - 1]) > APART * line_distance
            outer = [line for line in page if round(line.y) in from_the_edge[:count]]
            if is_apart or all(line.size < text_size or _is_only_a_number(line) for line in outer):
                yield from (line for line in outer if not line.own_mark)
            if is_apart and not all(map(_is_only_a_number, outer)):
                break
    if text := [line for line in page if not line.text.isdecimal()]:
        left, right = min(line.left for line in text), max(line.right for line in text)
        yield from (line for line in page if line.right < left or line.left > right)


def _is_only_a_number(line: Line) -> bool:
    number = PageNumber.of(line)
    return number is not None and number.form == "alone"


def _rows(pages: Sequence[Sequence[Line]], edges: Sequence[Line], text_size: float) -> list[_Row]:
    """Group the lines at the edges by their place, and leave out the places that the text uses too."""
    by_place: defaultdict[tuple[int, float], list[Line]] = defaultdict(list)
    for line in edges:
        by_place[line.row].append(line)
    users = Counter(line.row for page in pages for line in page)
    breaks = _breaks_in_a_sentence(pages, edges, text_size)
    heights = [sorted(line.y for line in page) for page in pages]
    rows = []
    for place, lines in by_place.items():
        if 2 * len(lines) < users[place]:
            lines = list(filter(_is_only_a_number, lines))
        if not lines:
            continue
        depth = lines[0].depth
        is_outermost = _is_outermost(lines[0], heights[lines[0].page])
        is_in_the_margin = is_outermost and not MARGIN < depth < 1 - MARGIN
        interrupts = any(line.page - (depth < 0.5) in breaks for line in lines)
        rows.append(_Row(lines, is_in_the_margin, interrupts, lines[0].size / text_size))
    return rows


def _is_outermost(line: Line, heights: Sequence[float]) -> bool:
    """Tell whether the line is among the first on its side of the page. A short page's last line is near the top."""
    above, below = bisect.bisect(heights, line.y - 1), len(heights) - bisect.bisect(heights, line.y + 1)
    outer, inner = (above, below) if line.depth < 0.5 else (below, above)
    return outer <= inner


def _breaks_in_a_sentence(pages: Sequence[Sequence[Line]], edges: Sequence[Line], text_size: float) -> set[int]:
    """Find the pages whose last sentence ends on the next, past the lines that repeat at their edges."""
    keys = {line: (regex.sub(r"\d+", "", line.text), line.row) for line in edges}
    counts = Counter(keys.values())
    repeated = {line for line, key in keys.items() if counts[key] > 1}
    texts = [[line.text for line in page if line.size == text_size and line not in repeated] for page in pages]
    return {
        number
        for number, (one, two) in enumerate(pairwise(texts))
        if one and two and _BREAKS_OFF.search(one[-1][-100:]) and _GOES_ON.match(two[0])
        if any(regex.search(r"[.!?\u3002](?:\W|$)", text) for text in two)  # unlike a list in lowercase
    }


def _page_numbers(rows: Sequence[_Row], page_count: int) -> dict[Line, PageNumber]:
    candidates: dict[Line, PageNumber] = {}
    for row in rows:
        numbers = {line: number for line in row.lines if (number := PageNumber.of(line))}
        rests = Counter(number.rest for number in numbers.values())
        has_a_head = any(rest and count > 1 for rest, count in rests.items())
        candidates |= {line: each for line, each in numbers.items() if _is_set_as_a_number(line, each, row, has_a_head)}
    counting = set(counting_with_the_pages(candidates, page_count))
    found: dict[Line, PageNumber] = {}
    numbered_pages: set[int] = set()
    for row in sorted(rows, key=lambda row: -row.lines[0].depth):
        lines = [line for line in row.lines if line in counting]
        if 2 * len(lines) <= sum(line in candidates for line in row.lines):  # a few amounts that count by chance
            continue
        # A bare number above a page that has its own at the foot is that of a poem or a chapter.
        found |= {
            line: candidates[line] for line in lines if not line.text.isdecimal() or line.page not in numbered_pages
        }
        numbered_pages.update(line.page for line in lines)
    return found


def _is_set_as_a_number(line: Line, number: PageNumber, row: _Row, has_a_head: bool) -> bool:
    """Tell whether the number stands where, and looks as, a page's does. `has_a_head` if its row's words repeat."""
    if not (row.is_in_the_margin or row.interrupts):
        return False
    if row.scale >= LARGE:
        return number.form == "alone" and not row.is_at_the_top and row.scale < LARGEST_PAGE_NUMBER
    match number.form:
        case "alone" | "labelled":
            return True
        case "apart":
            is_set_off = row.scale < 1 or (" " in number.rest and len(line.cells) > 1)
            may_be_a_total = not row.is_at_the_top and number.value > line.page + 1
            return has_a_head and (row.interrupts or (is_set_off and _is_a_title(number.rest) and not may_be_a_total))
    return has_a_head and row.interrupts


def _sizes_by_title(pages: Sequence[Sequence[Line]], edges: set[Line]) -> dict[tuple[str, ...], float]:
    """Map the words of each line of the text, which a running head may repeat, to their largest size."""
    sizes: dict[tuple[str, ...], float] = {}
    for line in (line for page in pages for line in page if line not in edges and not ends_a_sentence(line.text)):
        words = title_words(line.text)
        sizes[words] = max(line.size, sizes.get(words, 0))
    return sizes


def _running_heads(
    row: _Row, numbers: dict[Line, PageNumber], text_sizes: dict[tuple[str, ...], float]
) -> Iterator[Line]:
    """Yield the row's lines that add nothing. A head that says what the text does not is kept where it first stands."""
    texts = {line: numbers[line].rest if line in numbers else line.text for line in row.lines}
    texts = {line: text for line, text in texts.items() if any(map(str.isalpha, text))}
    counts = Counter(texts.values())
    if not texts:
        return
    is_numbered = len(texts) > 1 and any(line in numbers for line in texts)
    mostly_repeats = 2 * sum(count for count in counts.values() if count > 1) >= len(texts)
    is_running = is_numbered or (row.interrupts and mostly_repeats and row.scale < LARGE)
    alternates = len(texts) >= 6 and len({(text, line.page % 2) for line, text in texts.items()}) == 2
    is_constant = len(texts) > 1 and (len(counts) == 1 or alternates)
    is_a_head = row.is_in_the_margin and row.is_at_the_top
    is_small = row.is_in_the_margin and row.scale < 1
    is_on_every_page = is_constant and (is_running or (is_a_head and is_small and bool(numbers)))

    said: set[str] = set()
    for line, text in texts.items():
        size_in_the_text, is_a_title = text_sizes.get(title_words(text), 0), _is_a_title(text)
        is_over_its_chapter = is_a_head and row.scale < LARGE and counts[text] > 1 and size_in_the_text > line.size
        is_on_many_pages = is_running and row.interrupts and counts[text] >= max(3, len(texts) / 3)
        names_the_book = is_a_title and (is_on_every_page or is_on_many_pages)
        is_never_said = is_over_its_chapter or (is_running and size_in_the_text > 0) or names_the_book
        if row.interrupts:
            is_said_once = is_running or is_constant
        else:
            is_said_once = (is_constant and is_small) or (is_a_title and (is_running or (is_constant and is_a_head)))
        if is_never_said or (is_said_once and text in said):
            yield line
        said.add(text)


def _is_a_title(text: str) -> bool:
    return not ends_a_sentence(text) and not _STATES_SOMETHING.search(text)
