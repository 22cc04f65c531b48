"""Word's DOCX. Its headers and footers, and so its page numbers, are not part of the text."""

import io
import zipfile
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError

import mammoth
from bs4 import BeautifulSoup

from kitten_speech.documents import word_xml
from kitten_speech.documents.archive import Archive
from kitten_speech.documents.document import Document
from kitten_speech.documents.html import read_page
from kitten_speech.documents.html_tree import parse
from kitten_speech.documents.limits import MAX_WORD_ELEMENTS, check_elements, count_elements
from kitten_speech.documents.word_numbering import WordNumbering
from kitten_speech.errors import RequestError
from kitten_speech.text.omission import Omission

PROPERTIES, STYLES, NUMBERING = "docProps/core.xml", "word/styles.xml", "word/numbering.xml"
# mammoth has no error of its own for a damaged file.
_ERRORS = (ElementTree.ParseError, ExpatError, LookupError, ValueError, AttributeError, TypeError, RecursionError)
_TEXT_PARTS = ("word/document", "word/footnotes", "word/endnotes")
_UNREAD_PARTS = {"word/header": "page header", "word/footer": "page footer", "word/comments": "comment"}
_STYLE_MAP = """
    p[style-name='Title'] => h1.title:fresh
    p[style-name^='toc '] => p[role='doc-toc']:fresh
    p[style-name='TOC Heading'] => p[role='doc-toc']:fresh
    p[style-name^='index '] => p[role='doc-index']:fresh
    p[style-name^='Copyright'] => p[data-type='copyright-page']:fresh
    p[style-name='Source Code'] => p[data-type='code']:fresh
    p[style-name='HTML Preformatted'] => p[data-type='code']:fresh
    p[style-name='Code'] => p[data-type='code']:fresh
    p[style-name^='Code '] => p[data-type='code']:fresh
"""
_DEFAULT_PROPERTIES = ("Word Document", "python-docx", "Un-named")


def read_docx(archive: Archive) -> Document:
    without_data = mammoth.images.img_element(lambda image: {})
    omissions: list[Omission] = []
    languages: Counter[str] = Counter()
    try:
        file = _simplified(archive, omissions, languages)
        converted = mammoth.convert_to_html(
            file, style_map=_STYLE_MAP, convert_image=without_data, include_embedded_style_map=False
        )
    except _ERRORS as error:
        raise RequestError(f"{archive.path} is damaged: {error}") from None
    page = parse(converted.value, str(archive.path))
    document = read_page(page)
    document.title, document.author = _property(archive, "title"), _property(archive, "creator")
    document.omissions += omissions
    document.language = max(languages, key=languages.__getitem__, default="")
    if printed_title := page.select_one("h1.title"):
        title = " ".join(printed_title.get_text().split())
        document.title = document.title or title
        for number, block in enumerate(document.blocks):
            if block.kind == "heading" and block.text != title:  # the title stands above the first level
                document.blocks[number] = replace(block, level=block.level + 1)
            elif block.kind == "heading":
                document.blocks[number] = replace(block, roles=block.roles | {"title"})
    return document


def _simplified(archive: Archive, omissions: list[Omission], languages: Counter[str]) -> io.BytesIO:
    """Copy the file's XML in the forms that mammoth knows, and count its characters in each language."""
    names = [name for name in archive.names() if name.endswith((".xml", ".rels"))]
    parts = {name: archive.read_xml(name, MAX_WORD_ELEMENTS) for name in names}
    style_sheet = ElementTree.fromstring(parts.get(STYLES, b"<styles/>"))
    styles = word_xml.Styles(style_sheet)
    numbering = WordNumbering(ElementTree.fromstring(parts.get(NUMBERING, b"<numbering/>")))
    if NUMBERING in parts:  # or mammoth would count the lists again, each from 1
        parts[NUMBERING] = b"<numbering/>"
    copy, elements = io.BytesIO(), 0
    with zipfile.ZipFile(copy, "w") as file:
        for name, data in parts.items():
            if name.startswith(_TEXT_PARTS) and name.endswith(".xml"):
                part = ElementTree.fromstring(data)
                languages.update(word_xml.characters_by_language(part, style_sheet))
                omissions += word_xml.simplify(part, styles, numbering)
                data = ElementTree.tostring(part, "utf-8")
            for reason in (reason for start, reason in _UNREAD_PARTS.items() if name.startswith(start)):
                omissions += (Omission(text, reason) for text in word_xml.paragraph_texts(ElementTree.fromstring(data)))
            file.writestr(name, data)
            elements += count_elements(data)
    check_elements(elements, archive.path)
    return copy


def _property(archive: Archive, name: str) -> str:
    if PROPERTIES not in archive:
        return ""
    found = BeautifulSoup(archive.read(PROPERTIES), "xml").find(name)
    if found is None or found.get_text() in _DEFAULT_PROPERTIES:
        return ""
    return found.get_text()
