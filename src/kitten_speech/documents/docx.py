"""Word's DOCX. Its headers and footers, and so its page numbers, are not part of the text."""

import io
import zipfile
from dataclasses import replace
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError

import mammoth
from bs4 import BeautifulSoup

from kitten_speech.documents import word_xml
from kitten_speech.documents.archive import Archive
from kitten_speech.documents.document import Document
from kitten_speech.documents.html import page_blocks
from kitten_speech.documents.html_tree import parse_text
from kitten_speech.errors import RequestError

PROPERTIES, STYLES = "docProps/core.xml", "word/styles.xml"
# mammoth has no error of its own for a damaged file.
_ERRORS = (ElementTree.ParseError, ExpatError, LookupError, ValueError, AttributeError, TypeError, RecursionError)
_TEXT_PARTS = ("word/document", "word/footnotes", "word/endnotes")
_STYLE_MAP = """
    p[style-name='Title'] => h1.title:fresh
    p[style-name^='toc '] => !
    p[style-name='TOC Heading'] => !
"""
_DEFAULT_PROPERTIES = ("Word Document", "python-docx", "Un-named")


def read_docx(archive: Archive) -> Document:
    without_data = mammoth.images.img_element(lambda image: {})
    try:
        file, has_equations = _simplified(archive)
        converted = mammoth.convert_to_html(file, style_map=_STYLE_MAP, convert_image=without_data)
    except _ERRORS as error:
        raise RequestError(f"{archive.path} is damaged: {error}") from None
    page = parse_text(converted.value)
    document = Document(page_blocks(page), title=_property(archive, "title"), author=_property(archive, "creator"))
    if printed_title := page.select_one("h1.title"):
        title = " ".join(printed_title.get_text().split())
        document.title = document.title or title
        for number, block in enumerate(document.blocks):
            if block.kind == "heading" and block.text != title:  # the title stands above the first level
                document.blocks[number] = replace(block, level=block.level + 1)
    if has_equations:
        document.warnings.append(f"the equations in {archive.path} are left out.")
    return document


def _simplified(archive: Archive) -> tuple[io.BytesIO, bool]:
    """A copy of the file's XML in the forms that mammoth knows, and whether it has equations."""
    styles = ElementTree.fromstring(archive.read(STYLES) if STYLES in archive else "<styles/>")
    copy, has_equations = io.BytesIO(), False
    with zipfile.ZipFile(copy, "w") as file:
        for name in archive.names():
            if name.startswith(_TEXT_PARTS) and name.endswith(".xml"):
                part = ElementTree.fromstring(archive.read(name))
                word_xml.simplify(part, styles)
                has_equations = has_equations or part.find(".//{*}oMath") is not None
                file.writestr(name, ElementTree.tostring(part, "utf-8"))
            elif name.endswith((".xml", ".rels")):
                file.writestr(name, archive.read(name))
    return copy, has_equations


def _property(archive: Archive, name: str) -> str:
    if PROPERTIES not in archive:
        return ""
    found = BeautifulSoup(archive.read(PROPERTIES), "xml").find(name)
    if found is None or found.get_text() in _DEFAULT_PROPERTIES:
        return ""
    return found.get_text()
