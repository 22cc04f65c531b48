"""Takes the footnotes off printed pages."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from kitten_speech.documents.document import ends_a_sentence
from kitten_speech.documents.line import SMALL, Line
from kitten_speech.text.omission import Omission

NEW_COLUMN_LINES = 5  # text that goes on this far up the page, and to the right, is in the next column
TYPED_MARK = regex.compile(
    r"\[?(?P<mark>\d{1,3}+(?![.,:/]\d)|[*\u2020\u2021]++|[\u00b9\u00b2\u00b3\u2070-\u2079]++)[.)\]]? ?(?=\D)"
)


class Note(NamedTuple):
    mark: str
    lines: list[Line]


def split_off_notes(
    pages: Sequence[Sequence[Line]], text_size: float, line_distance: float, omissions: list[Omission]
) -> tuple[list[Line], dict[Line, list[Note]]]:
    """Return the lines of the text, and the notes, without their marks, by the line that refers to them."""
    body: list[Line] = []
    notes: defaultdict[Line, list[Note]] = defaultdict(list)
    last_note: list[Line] = []
    for page in pages:
        references = {mark: line for line in page for mark in line.references if mark}
        omissions += (Omission(mark, "note mark") for line in page for mark in line.references)
        passed: dict[Line, Line] = {}  # the page's lines of text so far, each with its form in the body
        for column in _columns(page, line_distance):
            is_unfinished = bool(last_note) and not ends_a_sentence(last_note[-1].text)
            text, foot = _split(column, text_size, references, continues_a_note=is_unfinished)
            passed |= {line: _with_own_mark(line) for line in text}
            body += (passed[line] for line in text)
            if not foot:
                last_note = []
            for line in foot:
                mark, line = _without_mark(line, references)
                if mark or not last_note:
                    # The mark may be in a later column, or in another note.
                    referrer = passed.get(references[mark], body[-1]) if mark in references else body[-1]
                    last_note = []
                    notes[referrer].append(Note(mark, last_note))
                last_note.append(line)
    return body, notes


def _with_own_mark(line: Line) -> Line:
    """Put back the raised figure that a line of the text starts with, as that of an isotope."""
    return line.with_text(f"{line.own_mark} {line.text}") if line.own_mark else line


def _columns(page: Sequence[Line], line_distance: float) -> Iterator[list[Line]]:
    column: list[Line] = []
    for line in page:
        if column and line.y < column[-1].y - NEW_COLUMN_LINES * line_distance and line.left > column[-1].right:
            yield column
            column = []
        column.append(line)
    if column:
        yield column


def _split(
    column: Sequence[Line], text_size: float, references: dict[str, Line], *, continues_a_note: bool
) -> tuple[list[Line], list[Line]]:
    """Part a column's text from the notes at its foot. Small print without a mark is text, such as a quotation."""
    full_size = [line.y for line in column if line.size > SMALL * text_size]
    end_of_the_text = max(full_size, default=float("inf"))
    small = [line for line in column if line.y > end_of_the_text]
    starts = [line.y for line in small if _without_mark(line, references)[0]]
    if small and (continues_a_note or starts):
        top = min(line.y for line in small) if continues_a_note else min(starts)
    else:  # notes may be as large as the text
        referred_to = [line for line in column if line.own_mark in references]
        top = min((line.y for line in referred_to if references[line.own_mark].y < line.y), default=float("inf"))
    text = [line for line in column if line.y < top]
    if not text:
        return list(column), []
    return text, [line for line in column if line.y >= top]


def _without_mark(line: Line, references: dict[str, Line]) -> tuple[str, Line]:
    """Return the mark that a note starts with, if this line starts one, and the rest of the line."""
    found = TYPED_MARK.match(line.text)
    if line.own_mark or not found:
        return line.own_mark, line
    mark, rest = unicodedata.normalize("NFKC", found["mark"]), line.text[found.end() :]
    if found["mark"].isdecimal() and mark not in references:  # as in "2 Tablets a day"
        return "", line
    return mark, line.with_text(rest)
