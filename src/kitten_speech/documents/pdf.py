"""A PDF's text layer, as lines with their places on the page. `pages.py` makes paragraphs of them."""

import bisect
import ctypes
import itertools
import math
import statistics
import sys
import unicodedata
from collections.abc import Container, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import pypdfium2
import regex
from pypdfium2 import raw

from kitten_speech.documents.document import ContentsEntry, Document
from kitten_speech.documents.line import SMALL, Line
from kitten_speech.documents.page_notes import TYPED_MARK
from kitten_speech.documents.pages import DROP_CAP, PlacedBlock, blocks_of
from kitten_speech.errors import RequestError
from kitten_speech.text.omission import Omission
from kitten_speech.text.parse.raised import CONTEXT_CHARS, RaisedText, is_a_numerator

MAX_PAGES = 20_000
MAX_PAGES_NAMED = 20  # in a warning
DROP_CAP_SCALE = 1.6
SPACE, WIDE_GAP = 0.12, 0.9  # the least width of each, in times the size of the type
SHORT_LINE_CHARS = 12
SCAN_CHARS = 40  # a page with a picture and fewer characters than this has no text layer
_LINE_END_HYPHENS = {"\x02": "-", "\ufffe": "-", "\u00ad": "-"}  # as PDFium reports them
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_NOTE_MARK = regex.compile(r"[\[(]?(?:\d{1,4}|[a-z]|[*\u2020\u2021\u00a7]+)[\])]?")
_NO_TITLE = regex.compile(r"(?i)untitled|anonymous|unknown|\(\w+\)|.*\.(?:docx?|odt|tex|dvi|indd|pdf)")


class _Character(NamedTuple):
    text: str
    x: float
    y: float  # of its baseline, growing down the page
    size: float
    degrees: int = 0  # by which it is turned


class _Run(NamedTuple):
    text: str
    is_raised: bool


class _TypesetLine(NamedTuple):
    runs: list[_Run]
    first: _Character
    last: _Character
    size: float
    baseline: float

    @classmethod
    def of(cls, characters: Sequence[_Character]) -> "_TypesetLine":
        inked = [each for each in characters if not each.text.isspace()]
        typical = inked
        if len(inked) < SHORT_LINE_CHARS:  # most of it may be raised
            largest = max(each.size for each in inked)
            typical = [each for each in inked if each.size == largest]
        size = statistics.median_high(each.size for each in typical)
        baseline = statistics.median_high(each.y for each in typical)

        def is_raised(character: _Character) -> bool:
            return character.size <= 1.01 * size and character.y < baseline - 0.2 * size

        groups = itertools.groupby(characters, is_raised)
        runs = [_Run("".join(each.text for each in run), raised) for raised, run in groups]
        return cls(runs, inked[0], inked[-1], size, baseline)


def read_pdf(path: Path) -> Document:
    try:
        pdf = pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise RequestError(f"{path} is locked with a password or DRM. Use a copy without it.") from None
        raise RequestError(f"{path} is a damaged PDF, and cannot be opened.") from None
    with closing(pdf):
        if len(pdf) > MAX_PAGES:
            raise RequestError(f"{path} has {len(pdf)} pages. Allowed: {MAX_PAGES}.")
        try:
            pages, pictures = _read_pages(pdf)
        except pypdfium2.PdfiumError:
            raise RequestError(f"{path} is a damaged PDF: a page of it cannot be read.") from None
        if len(pictures) > 0.8 * len(pages) or not any(pages):
            raise RequestError(f"{path} has no text layer; it may be a scan. Add one with OCR, such as ocrmypdf.")
        omissions: list[Omission] = []
        placed = blocks_of(pages, omissions)
        title, author = (pdf.get_metadata_value(key).strip() for key in ("Title", "Author"))
        document = Document([each.block for each in placed], list(_contents(pdf, placed)), omissions=omissions)
    document.title = "" if _NO_TITLE.fullmatch(title) else title
    document.author = "" if _NO_TITLE.fullmatch(author) else author
    if pictures:
        numbers = ", ".join(map(str, pictures[:MAX_PAGES_NAMED]))
        if len(pictures) > MAX_PAGES_NAMED:
            numbers += " and more"
        document.warnings.append(f"these pages of {path} are pictures, and any text in those is left out: {numbers}.")
    return document


def _read_pages(pdf: Any) -> tuple[list[list[Line]], list[int]]:
    """Return each page's lines, and the numbers of the pages that are only a picture."""
    pages, pictures = [], []
    raised_text = RaisedText()
    for index in range(len(pdf)):
        with closing(pdf[index]) as page, closing(page.get_textpage()) as text:
            typeset = [_TypesetLine.of(each) for each in _split_lines(_characters(text))]
            notes, box = _marks_of_notes(typeset), page.get_bbox()
            lines = [_line(each, index, box, raised_text, notes) for each in typeset]
            has_little_text = sum(len(line.text) for line in lines) < SCAN_CHARS
            if has_little_text and list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
                pictures.append(index + 1)
        pages.append([line for line in lines if line.text])
    return pages, pictures


def _characters(text: Any) -> Iterator[_Character]:
    """Yield the page's characters, with a space or a tab in each gap. That is raised only between raised ones."""
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
    last, last_index, spaces = None, 0, ""
    for index in range(text.count_chars()):
        written = chr(min(raw.FPDFText_GetUnicode(text, index), sys.maxunicode))
        if written.isspace():
            spaces += written
            continue
        raw.FPDFText_GetCharOrigin(text, index, x, y)
        raw.FPDFText_GetMatrix(text, index, matrix)
        angle = math.atan2(matrix.b, matrix.a)  # a page may be turned
        along = x.value * math.cos(angle) + y.value * math.sin(angle)
        down = x.value * math.sin(angle) - y.value * math.cos(angle)
        size = raw.FPDFText_GetFontSize(text, index) * math.hypot(matrix.c, matrix.d)
        character = _Character(_LINE_END_HYPHENS.get(written, written), along, down, size, round(math.degrees(angle)))
        if last and spaces:
            left, bottom, right, top = text.get_charbox(last_index, loose=True)
            gap = along - last.x - (top - bottom if last.degrees % 180 else right - left)
            lower = max(last, character, key=lambda each: each.y)
            if gap > WIDE_GAP * lower.size:
                yield lower._replace(text="\t")
            elif spaces != "\r\n" or abs(gap) > SPACE * lower.size:  # PDFium ends a line wherever text is raised
                yield lower._replace(text=" ")
        yield character
        last, last_index, spaces = character, index, ""


def _split_lines(characters: Iterator[_Character]) -> Iterator[list[_Character]]:
    """Cut a page's characters into lines. A drop cap is a line of its own."""
    line: list[_Character] = []
    last = None  # that is no space
    for character in characters:
        if not character.text.isspace():
            if last and (_is_on_another_line(last, character) or _is_a_drop_cap(line, character)):
                yield line
                line = []
            last = character
        if last:
            line.append(character)
    if line:
        yield line


def _is_on_another_line(last: _Character, character: _Character) -> bool:
    return character.degrees != last.degrees or abs(character.y - last.y) > 0.7 * max(character.size, last.size)


def _is_a_drop_cap(line: Sequence[_Character], following: _Character) -> bool:
    if len(line) > 3 or line[0].size < DROP_CAP_SCALE * following.size or not following.text.isalpha():
        return False
    return DROP_CAP.fullmatch("".join(each.text for each in line).strip()) is not None


def _own_mark(line: _TypesetLine) -> str:
    """Return the raised mark that a line starts with, as a note does."""
    first, *others = line.runs
    if not (others and first.is_raised and _NOTE_MARK.fullmatch(first.text)):
        return ""
    return "" if is_a_numerator(first.text, others[0].text) else first.text.strip("[]()")


def _marks_of_notes(lines: Sequence[_TypesetLine]) -> set[str]:
    """Find the marks that the page's notes may start with: raised, or typed in small print."""
    size = statistics.median_high([line.size for line in lines] or [0])
    typed = (TYPED_MARK.match(line.runs[0].text) for line in lines if line.size < SMALL * size)
    return {found["mark"] for found in typed if found} | set(filter(None, map(_own_mark, lines)))


def _line(line: _TypesetLine, page: int, box: Sequence[float], raised_text: RaisedText, notes: Container[str]) -> Line:
    """Read a line's raised text, and take out the marks of notes. `box` is the page's."""
    own_mark = _own_mark(line)
    runs = line.runs[1:] if own_mark else line.runs
    text = ""
    references: list[str] = []
    for number, run in enumerate(runs):
        said: str | None = run.text
        if run.is_raised:
            after = "".join(each.text[:CONTEXT_CHARS] for each in runs[number + 1 : number + 3])
            said = raised_text.read(text, run.text, after, notes)
        if said is None:
            references += (mark.strip("[]() ") for mark in run.text.split(","))
        text += said or ""
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # PDFium gives surrogate pairs
    cells = (" ".join(cell.split()) for cell in unicodedata.normalize("NFC", text).translate(_LIGATURES).split("\t"))
    return Line(
        tuple(filter(None, cells)),
        page,
        line.baseline,
        left=line.first.x,
        right=line.last.x + line.last.size / 2,
        size=round(line.size, 1),
        depth=_depth(line, box),
        own_mark=own_mark,
        references=tuple(references),
        is_slanted=line.first.degrees % 90 != 0,
    )


def _depth(line: _TypesetLine, box: Sequence[float]) -> float:
    """Return how far down the page the line is, from 0 to 1, with the page turned so that the line is level."""
    angle = math.radians(line.first.degrees)
    corners = [x * math.sin(angle) - y * math.cos(angle) for x in box[0::2] for y in box[1::2]]
    return (line.baseline - min(corners)) / max(max(corners) - min(corners), 1)


def _contents(pdf: Any, placed: Sequence[PlacedBlock]) -> Iterator[ContentsEntry]:
    """Place each bookmark at the block on its page that has its title, or else at the first below its place."""
    by_page: dict[int, list[int]] = {}
    for number, each in enumerate(placed):
        if each.block.kind != "note":
            by_page.setdefault(each.page, []).append(number)
    pages = sorted(by_page)
    for bookmark in pdf.get_toc():
        target, title = bookmark.get_dest(), " ".join(bookmark.get_title().split())
        if target is None or (page := target.get_index()) is None or not title:
            continue
        mode, view = target.get_view()
        y = -math.inf  # the top of the page
        if mode == raw.PDFDEST_VIEW_XYZ and len(view) > 1 and view[1]:
            y = -view[1]  # a PDF's own y grows up the page
        on_the_page = by_page.get(page, [])
        titled = (number for number in on_the_page if placed[number].block.text.casefold() == title.casefold())
        below = (number for number in on_the_page if placed[number].y >= y - 1)
        next_page = bisect.bisect_right(pages, page)
        later = (by_page[each][0] for each in pages[next_page : next_page + 1])
        if (block := next(itertools.chain(titled, below, later), None)) is not None:
            yield ContentsEntry(title, bookmark.level + 1, block)
