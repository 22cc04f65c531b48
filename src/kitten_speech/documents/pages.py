"""From the lines of printed pages to headings, paragraphs and notes."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex

from kitten_speech.documents.chapters import looks_like_a_heading
from kitten_speech.documents.document import Block, Kind, text_block
from kitten_speech.documents.hyphens import Hyphens
from kitten_speech.documents.margins import Line, without_margins

HEADING_SCALE, NOTE_SCALE = 1.12, 0.92  # of the text's own size
PARAGRAPH_GAP = 1.3  # of the usual distance between lines
DOUBLE_SPACING = 2.4
MAX_HEADING_CHARS = 200
_ENDS_A_SENTENCE = regex.compile(r"[.!?:\u2026\u3002][\p{Pe}\p{Pf}\"']*$")
_STARTS_A_NOTE = regex.compile(r"(?:\[?\d{1,3}[.)\]]?|[*\u2020\u2021]+|[\u00b9\u00b2\u00b3\u2070-\u2079]+) ?(?=[\D])")
_IN_PRINTED_CONTENTS = regex.compile(r"(?:\. ?){5,}(?:\d+|[ivxlc]+)$")


@dataclass(frozen=True)
class PlacedBlock:
    block: Block
    page: int
    y: float


@dataclass(frozen=True)
class _Layout:
    """What is usual in this document."""

    size: float
    line_distance: float
    width: float
    left_margins: dict[int, float]  # by page

    @classmethod
    def of(cls, lines: Sequence[Line]) -> "_Layout":
        sizes: Counter[float] = Counter()
        for line in lines:
            sizes[line.size] += len(line.text)
        [(size, _)] = sizes.most_common(1)
        body = [line for line in lines if line.size == size]
        distances = [two.y - one.y for one, two in itertools.pairwise(body) if one.page == two.page and two.y > one.y]
        widths = sorted(line.right - line.left for line in body)
        margins: dict[int, float] = {}
        for line in body:
            margins[line.page] = min(line.left, margins.get(line.page, line.left))
        usual_distance = sorted(distances)[len(distances) // 4] if distances else 1.2 * size
        return cls(size, min(usual_distance, DOUBLE_SPACING * size), widths[len(widths) * 9 // 10], margins)


def blocks_of(pages: Sequence[Sequence[Line]]) -> list[PlacedBlock]:
    """A paragraph goes on across a page's end, and that page's notes follow it."""
    pages = [[line for line in page if not _IN_PRINTED_CONTENTS.search(line.text)] for page in pages]
    if not any(pages):
        return []
    layout = _Layout.of([line for page in pages for line in page])
    pages = without_margins(pages, layout.size, layout.line_distance)
    hyphens = Hyphens(line.text for page in pages for line in page)
    heading_sizes = sorted({line.size for page in pages for line in page if _is_large(line, layout)}, reverse=True)

    def placed(lines: Sequence[Line], kind: Kind) -> list[PlacedBlock]:
        text, first, level = hyphens.join(line.text for line in lines), lines[0], 0
        if kind == "paragraph" and _is_large(first, layout) and len(text) <= MAX_HEADING_CHARS:
            kind, level = "heading", heading_sizes.index(first.size) + 1
        block = text_block(text, kind, level)
        return [PlacedBlock(block, first.page, first.y)] if block else []

    blocks: list[PlacedBlock] = []
    paragraph: list[Line] = []
    notes: list[list[Line]] = []
    for page in pages:
        body, new_notes = _split_off_notes(page, layout)
        for line in _with_drop_caps(body, layout):
            if paragraph and _starts_a_paragraph(paragraph[-1], line, layout):
                blocks += placed(paragraph, "paragraph") + [each for note in notes for each in placed(note, "note")]
                paragraph, notes = [], []
            paragraph.append(line)
        notes += new_notes
    if paragraph:
        blocks += placed(paragraph, "paragraph")
    return blocks + [each for note in notes for each in placed(note, "note")]


def _is_large(line: Line, layout: _Layout) -> bool:
    return line.size >= HEADING_SCALE * layout.size


def _split_off_notes(page: Sequence[Line], layout: _Layout) -> tuple[list[Line], list[list[Line]]]:
    """Notes are small print below all the page's other text. Each starts with its mark, which is taken off."""
    lowest = max((line.y for line in page if line.size > NOTE_SCALE * layout.size), default=None)
    body: list[Line] = []
    notes: list[list[Line]] = []
    for line in page:
        mark = _STARTS_A_NOTE.match(line.text)
        if lowest is None or line.y <= lowest:
            body.append(line)
        elif line.starts_with_a_mark:
            notes.append([line])
        elif mark:
            notes.append([replace(line, text=line.text[mark.end() :])])
        elif notes:
            notes[-1].append(line)
        else:
            notes.append([line])  # the rest of the last page's note
    return body, notes


def _with_drop_caps(lines: Sequence[Line], layout: _Layout) -> list[Line]:
    joined: list[Line] = []
    for line in lines:
        last = joined[-1] if joined else None
        if last and _is_large(last, layout) and regex.fullmatch(r"\W?\p{Lu}", last.text) and line.y < last.y:
            joined[-1] = replace(line, text=last.text + line.text)
        else:
            joined.append(line)
    return joined


def _starts_a_paragraph(last: Line, line: Line, layout: _Layout) -> bool:
    if _is_large(last, layout) or _is_large(line, layout):
        return last.size != line.size or last.page != line.page or line.y - last.y > 2 * line.size
    has_ended = bool(_ENDS_A_SENTENCE.search(last.text))
    if not any(map(str.isalnum, line.text)) or not any(map(str.isalnum, last.text)):
        return True
    is_short = last.right - last.left < 0.7 * layout.width
    if (looks_like_a_heading(last.text) and is_short) or (looks_like_a_heading(line.text) and (has_ended or is_short)):
        return True
    if regex.match(r"\p{Ll}", line.text) and not has_ended:
        return False
    is_below = line.page == last.page and line.y > last.y
    if is_below and line.y - last.y > PARAGRAPH_GAP * layout.line_distance:
        return True
    margin = last.left if is_below else layout.left_margins.get(line.page, line.left)
    is_indented = 0.5 * layout.size < line.left - margin < 6 * layout.size
    character_width = (line.right - line.left) / len(line.text)
    first_word_width = (len(line.text.split()[0]) + 4) * character_width
    would_have_fit = last.right - last.left + first_word_width < 0.9 * layout.width
    return has_ended and (is_indented or would_have_fit)
