"""Word's DOCX. Its headers and footers, and so its page numbers, are not part of the text."""

from xml.parsers.expat import ExpatError

import mammoth
from bs4 import BeautifulSoup

from kitten_speech.documents import html
from kitten_speech.documents.archive import Archive
from kitten_speech.documents.document import Block, Document

PROPERTIES = "docProps/core.xml"
ERRORS = (ExpatError, KeyError, ValueError, OSError)  # what mammoth raises for a damaged file
_STYLES = """
    p[style-name='Title'] => h1.title:fresh
    p[style-name^='toc '] => !
    p[style-name='TOC Heading'] => !
"""
_WORDS_DEFAULTS = ("Word Document", "python-docx", "Un-named")


def read_docx(archive: Archive) -> Document:
    without_data = mammoth.images.img_element(lambda image: {})
    with archive.path.open("rb") as file:
        page = html.parse_text(mammoth.convert_to_html(file, style_map=_STYLES, convert_image=without_data).value)
    printed_title = page.select_one("h1.title")
    title, author = _property(archive, "title"), _property(archive, "creator")
    title = title or (printed_title.get_text() if printed_title else "")
    reader = html.HtmlReader()
    reader.read(page)
    blocks = reader.blocks
    if printed_title:  # it stands above the headings of the first level
        text = " ".join(printed_title.get_text().split())
        blocks = [
            Block("heading", each.text, each.level + 1) if each.level and each.text != text else each for each in blocks
        ]
    return Document(blocks, title=title, author=author)


def _property(archive: Archive, name: str) -> str:
    found = BeautifulSoup(archive.read(PROPERTIES), "xml").find(name) if PROPERTIES in archive else None
    return found.get_text() if found and found.get_text() not in _WORDS_DEFAULTS else ""
