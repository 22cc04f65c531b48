"""A PDF's text layer, as lines with their places on the page. `pages.py` makes paragraphs of them."""

import ctypes
import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import pypdfium2
import regex
from pypdfium2 import raw

from kitten_speech.documents.document import ContentsEntry, Document
from kitten_speech.documents.html import is_a_power
from kitten_speech.documents.margins import Line
from kitten_speech.documents.pages import PlacedBlock, blocks_of
from kitten_speech.errors import RequestError

MAX_PAGES = 20_000
SCAN_CHARS = 40  # a page with a picture and fewer characters than this has no text layer
_LINE_END_HYPHENS = {"\x02": "-", "\ufffe": "-", "\u00ad": "-"}  # as PDFium reports them
_NOTE_MARK = regex.compile(r"[\[(]?(?:[\d,\u2013 -]+|[a-z]|[*\u2020\u2021\u00a7]+)[\])]?")
_NO_TITLE = regex.compile(r"(?i)untitled|anonymous|unknown|\(\w+\)|.*\.(?:docx?|odt|tex|dvi|indd|pdf)")


class _Character(NamedTuple):
    text: str
    x: float
    y: float  # of its baseline, growing down the page
    size: float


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
        pages, pictures = _read_pages(pdf)
        if len(pictures) > 0.8 * len(pages) or not any(pages):
            raise RequestError(f"{path} has no text layer; it may be a scan. Add one with OCR, such as ocrmypdf.")
        placed = blocks_of(pages)
        title, author = (pdf.get_metadata_value(key).strip() for key in ("Title", "Author"))
        document = Document([each.block for each in placed], list(_contents(pdf, placed)))
    document.title, document.author = ("" if _NO_TITLE.fullmatch(each) else each for each in (title, author))
    if pictures:
        numbers = ", ".join(map(str, pictures[:20])) + (" and more" if len(pictures) > 20 else "")
        document.warnings.append(f"these pages of {path} are pictures, and any text in those is left out: {numbers}.")
    return document


def _read_pages(pdf: Any) -> tuple[list[list[Line]], list[int]]:
    """Each page's lines, and the numbers of the pages that are only a picture."""
    pages, pictures = [], []
    for index in range(len(pdf)):
        with closing(pdf[index]) as page, closing(page.get_textpage()) as text:
            lines = [_line(each, index) for each in _split_lines(_characters(text))]
            has_a_picture = any(True for _ in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        pages.append([line for line in lines if line.text])
        if has_a_picture and sum(len(line.text) for line in lines) < SCAN_CHARS:
            pictures.append(index + 1)
    return pages, pictures


def _characters(text: Any) -> Iterator[_Character]:
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
    for index in range(text.count_chars()):
        character = chr(raw.FPDFText_GetUnicode(text, index))
        if character.isspace():
            yield _Character(" ", 0, 0, 0)
            continue
        raw.FPDFText_GetCharOrigin(text, index, x, y)
        raw.FPDFText_GetMatrix(text, index, matrix)
        angle = math.atan2(matrix.b, matrix.a)  # a page may be turned
        along = x.value * math.cos(angle) + y.value * math.sin(angle)
        down = x.value * math.sin(angle) - y.value * math.cos(angle)
        size = raw.FPDFText_GetFontSize(text, index) * math.hypot(matrix.c, matrix.d)
        yield _Character(_LINE_END_HYPHENS.get(character, character), along, down, size)


def _split_lines(characters: Iterator[_Character]) -> Iterator[list[_Character]]:
    line: list[_Character] = []
    last = None
    for character in characters:
        if character.text != " ":
            if last and abs(character.y - last.y) > 0.7 * max(character.size, last.size):
                yield line
                line = []
            last = character
        if last:
            line.append(character)
    if line:
        yield line


def _line(characters: Sequence[_Character], page: int) -> Line:
    """Without the small raised marks that refer to notes."""
    inked = [each for each in characters if each.text != " "]
    size, baseline = statistics.median_high(each.size for each in inked), statistics.median_high(e.y for e in inked)

    def is_raised(character: _Character) -> bool:
        return character.text != " " and character.size <= 1.01 * size and character.y < baseline - 0.2 * size

    text, starts_with_a_mark = "", False
    for raised, run in itertools.groupby(characters, is_raised):
        part = "".join(each.text for each in run)
        if raised and is_a_power(text.rstrip(), part):
            text = f"{text.rstrip()}^{part}"
        elif raised and _NOTE_MARK.fullmatch(part):
            starts_with_a_mark = starts_with_a_mark or not text
        else:
            text += part
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # PDFium gives surrogate pairs
    right = inked[-1].x + inked[-1].size / 2
    return Line(" ".join(text.split()), page, baseline, inked[0].x, right, round(size, 1), starts_with_a_mark)


def _contents(pdf: Any, placed: Sequence[PlacedBlock]) -> Iterator[ContentsEntry]:
    """A bookmark starts at the block on its page that has its title, or else at the first below its place."""
    by_page: dict[int, list[int]] = {}
    for number, each in enumerate(placed):
        by_page.setdefault(each.page, []).append(number)
    for bookmark in pdf.get_toc():
        target, title = bookmark.get_dest(), " ".join(bookmark.get_title().split())
        if target is None or (page := target.get_index()) is None or not title:
            continue
        mode, view = target.get_view()
        top = view[1] if mode == raw.PDFDEST_VIEW_XYZ and len(view) > 1 and view[1] else math.inf
        on_the_page = by_page.get(page, [])
        titled = (number for number in on_the_page if placed[number].block.text.casefold() == title.casefold())
        below = (number for number in on_the_page if placed[number].y >= -top - 1)
        later = (numbers[0] for later_page, numbers in by_page.items() if later_page > page)
        if (block := next(itertools.chain(titled, below, later), None)) is not None:
            yield ContentsEntry(title, bookmark.level + 1, block)
