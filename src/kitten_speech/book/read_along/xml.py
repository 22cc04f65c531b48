"""Reads and writes the XML files of an EPUB."""

import html.entities
import itertools
import posixpath
from typing import TypeAlias
from urllib.parse import quote

import regex
from lxml import etree

XHTML, OPF, OPS = "http://www.w3.org/1999/xhtml", "http://www.idpf.org/2007/opf", "http://www.idpf.org/2007/ops"
Element: TypeAlias = etree._Element
_DECLARATION = regex.compile(r"^\s*<\?xml\s[^<>]*>")
_NAMED_ENTITY = regex.compile(r"(?s)<!\[CDATA\[.*?(?:\]\]>|\Z)(*SKIP)(*FAIL)|&(\w+;)")


def parse_xml(data: bytes | str, *, recover: bool = False) -> Element:
    parser = etree.XMLParser(resolve_entities="internal", no_network=True, recover=recover)
    return etree.fromstring(data, parser)


def parse_page(text: str) -> Element:
    """Parse XHTML, whose entities EPUB 3 no longer defines. A page that is not well formed is read as HTML.

    Raises ValueError if there is nothing to read.
    """
    text = _NAMED_ENTITY.sub(_as_numbers, _DECLARATION.sub("", text))
    try:
        return parse_xml(text)
    except etree.XMLSyntaxError:
        root = etree.fromstring(text, etree.HTMLParser(no_network=True))
        if root is None:
            raise ValueError("the page is empty") from None
        root.set("xmlns", XHTML)
        root.set("xmlns:epub", OPS)
        return parse_xml(etree.tostring(root), recover=True)


def _as_numbers(entity: regex.Match[str]) -> str:
    return "".join(f"&#{ord(each)};" for each in html.entities.html5.get(entity[1], "")) or entity[0]


def serialized(root: Element) -> bytes:
    before = b"".join(etree.tostring(each) + b"\n" for each in reversed(list(root.itersiblings(preceding=True))))
    doctype = b"<!DOCTYPE html>\n" if name_of(root) == "html" else b""
    return b"".join(
        [b'<?xml version="1.0" encoding="utf-8"?>\n', doctype, before, etree.tostring(root, encoding="utf-8")]
    )


def name_of(element: Element) -> str:
    """Return the name without its namespace. A comment has none."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def add(parent: Element, name: str, attributes: dict[str, str] | None = None, text: str | None = None) -> Element:
    """Add a last child in its parent's namespace."""
    child = etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name), attributes)
    child.text = text
    return child


def link(base: str, name: str, element_id: str = "") -> str:
    """Return the link that leads from the file `base` to the file `name`, or to an element of it."""
    path = quote(posixpath.relpath(f"/{name}", f"/{posixpath.dirname(base)}"))
    return f"{path}#{quote(element_id, safe=':')}" if element_id else path


class Ids:
    """Makes ids that a file does not have yet."""

    def __init__(self, root: Element) -> None:
        self._taken = {each.get("id") for each in root.iter("{*}*")}
        self._numbers = itertools.count(1)

    def new(self, stem: str) -> str:
        return next(name for number in self._numbers if (name := f"{stem}-{number}") not in self._taken)

    def of(self, element: Element, stem: str) -> str:
        """Return the element's id, which it gets now if it has none."""
        if not element.get("id"):
            element.set("id", self.new(stem))
        return str(element.get("id"))
