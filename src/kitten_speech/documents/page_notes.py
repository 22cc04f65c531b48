"""Takes the footnotes off printed pages."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex

from kitten_speech.documents.document import ends_a_sentence
from kitten_speech.documents.margins import Line

SMALL_PRINT = 0.92  # of the text's own size
NEW_COLUMN_LINES = 5  # text that goes on this far up the page, and to the right, is in the next column
_TYPED_MARK = regex.compile(
    r"\[?(?P<mark>\d{1,3}+|[*\u2020\u2021]++|[\u00b9\u00b2\u00b3\u2070-\u2079]++)(?P<stop>[.)\]])? ?(?=\D)"
)
Note = list[Line]


def split_off_notes(
    pages: Sequence[Sequence[Line]], text_size: float, line_distance: float
) -> tuple[list[Line], dict[Line, list[Note]]]:
    """The lines of the text, and the notes, without their marks, by the line that refers to them."""
    body: list[Line] = []
    notes: defaultdict[Line, list[Note]] = defaultdict(list)
    last_note: Note = []
    for page in pages:
        references = {mark: line for line in page for mark in line.references if mark}
        for column in _columns(page, line_distance):
            is_unfinished = bool(last_note) and not ends_a_sentence(last_note[-1].text)
            text, foot = _split(column, text_size, references, continues_a_note=is_unfinished)
            body += text
            if not foot:
                last_note = []
            for line in foot:
                mark, line = _without_mark(line, references)
                if mark or not last_note:
                    referrer = references.get(mark, body[-1])
                    if referrer not in body[-len(page) :]:  # it is in a later column, or in another note
                        referrer = body[-1]
                    last_note = []
                    notes[referrer].append(last_note)
                last_note.append(line)
    return body, notes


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
    """A column's text, and the notes at its foot. Small print there that has no mark is text, such as a quotation."""
    full_size = [line.y for line in column if line.size > SMALL_PRINT * text_size]
    small = [line for line in column if full_size and line.y > max(full_size)]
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
    """The mark that a note starts with, if this line starts one, and the rest of the line."""
    found = _TYPED_MARK.match(line.text)
    if line.own_mark or not found:
        return line.own_mark, line
    mark, rest = unicodedata.normalize("NFKC", found["mark"]), line.text[found.end() :]
    is_a_plain_number = found["mark"].isdecimal() and mark not in references
    if is_a_plain_number and (references or not (found["stop"] or rest[:1].isupper())):  # as in "12 men went"
        return "", line
    return mark, replace(line, text=rest)
