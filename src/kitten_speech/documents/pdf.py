"""A PDF's text layer, as lines with their places on the page. `pages.py` makes paragraphs of them."""

import ctypes
import itertools
import math
import statistics
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import pypdfium2
import regex
from pypdfium2 import raw

from kitten_speech.documents.document import ContentsEntry, Document, is_a_power
from kitten_speech.documents.margins import Line
from kitten_speech.documents.pages import DROP_CAP, PlacedBlock, blocks_of
from kitten_speech.errors import RequestError

MAX_PAGES = 20_000
MAX_PAGES_NAMED = 20  # in a warning
DROP_CAP_SCALE = 1.6
SCAN_CHARS = 40  # a page with a picture and fewer characters than this has no text layer
_LINE_END_HYPHENS = {"\x02": "-", "\ufffe": "-", "\u00ad": "-"}  # as PDFium reports them
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_NOTE_MARK = regex.compile(r"[\[(]?(?:[\d,\u2013 -]+|[a-z]|[*\u2020\u2021\u00a7]+)[\])]?")
_NO_TITLE = regex.compile(r"(?i)untitled|anonymous|unknown|\(\w+\)|.*\.(?:docx?|odt|tex|dvi|indd|pdf)")


class _Character(NamedTuple):
    text: str
    x: float
    y: float  # of its baseline, growing down the page
    size: float
    degrees: int = 0  # by which it is turned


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
        placed = blocks_of(pages)
        title, author = (pdf.get_metadata_value(key).strip() for key in ("Title", "Author"))
        document = Document([each.block for each in placed], list(_contents(pdf, placed)))
    document.title = "" if _NO_TITLE.fullmatch(title) else title
    document.author = "" if _NO_TITLE.fullmatch(author) else author
    if pictures:
        numbers = ", ".join(map(str, pictures[:MAX_PAGES_NAMED]))
        if len(pictures) > MAX_PAGES_NAMED:
            numbers += " and more"
        document.warnings.append(f"these pages of {path} are pictures, and any text in those is left out: {numbers}.")
    return document


def _read_pages(pdf: Any) -> tuple[list[list[Line]], list[int]]:
    """Each page's lines, and the numbers of the pages that are only a picture."""
    pages, pictures = [], []
    for index in range(len(pdf)):
        with closing(pdf[index]) as page, closing(page.get_textpage()) as text:
            lines = [_line(each, index) for each in _split_lines(_characters(text))]
            has_little_text = sum(len(line.text) for line in lines) < SCAN_CHARS
            if has_little_text and list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
                pictures.append(index + 1)
        pages.append([line for line in lines if line.text])
    return pages, pictures


def _characters(text: Any) -> Iterator[_Character]:
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
    for index in range(text.count_chars()):
        character = chr(min(raw.FPDFText_GetUnicode(text, index), sys.maxunicode))
        if character.isspace():
            yield _Character(" ", 0, 0, 0)
            continue
        raw.FPDFText_GetCharOrigin(text, index, x, y)
        raw.FPDFText_GetMatrix(text, index, matrix)
        angle = math.atan2(matrix.b, matrix.a)  # a page may be turned
        along = x.value * math.cos(angle) + y.value * math.sin(angle)
        down = x.value * math.sin(angle) - y.value * math.cos(angle)
        size = raw.FPDFText_GetFontSize(text, index) * math.hypot(matrix.c, matrix.d)
        yield _Character(_LINE_END_HYPHENS.get(character, character), along, down, size, round(math.degrees(angle)))


def _split_lines(characters: Iterator[_Character]) -> Iterator[list[_Character]]:
    """A drop cap is a line of its own."""
    line: list[_Character] = []
    last = None  # that is no space
    for character in characters:
        if character.text != " ":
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


def _line(characters: Sequence[_Character], page: int) -> Line:
    """Its text is without the small raised marks of notes."""
    inked = [each for each in characters if each.text != " "]
    size = statistics.median_high(each.size for each in inked)
    baseline = statistics.median_high(each.y for each in inked)

    def is_raised(character: _Character) -> bool:
        return character.text != " " and character.size <= 1.01 * size and character.y < baseline - 0.2 * size

    text, own_mark, references = "", "", []
    for raised, run in itertools.groupby(characters, is_raised):
        part = "".join(each.text for each in run)
        if raised and is_a_power(text.rstrip(), part):
            text = f"{text.rstrip()}^{part}"
        elif not raised or not _NOTE_MARK.fullmatch(part):
            text += part
        elif text:
            references += part.strip("[]()").split(",")
        else:
            own_mark = part.strip("[]()")
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # PDFium gives surrogate pairs
    return Line(
        " ".join(unicodedata.normalize("NFC", text).translate(_LIGATURES).split()),
        page,
        baseline,
        left=inked[0].x,
        right=inked[-1].x + inked[-1].size / 2,
        size=round(size, 1),
        own_mark=own_mark,
        references=tuple(references),
        is_slanted=inked[0].degrees % 90 != 0,
    )


def _contents(pdf: Any, placed: Sequence[PlacedBlock]) -> Iterator[ContentsEntry]:
    """A bookmark starts at the block on its page that has its title, or else at the first below its place."""
    by_page: dict[int, list[int]] = {}
    for number, each in enumerate(placed):
        if each.block.kind != "note":
            by_page.setdefault(each.page, []).append(number)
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
        later = (numbers[0] for later_page, numbers in by_page.items() if later_page > page)
        if (block := next(itertools.chain(titled, below, later), None)) is not None:
            yield ContentsEntry(title, bookmark.level + 1, block)
