"""Parses a page, and tells which of its elements are not for the listener."""

import posixpath
import warnings
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import regex
from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag
from bs4.element import PageElement

from kitten_speech.errors import RequestError
from kitten_speech.text.decode import decode

HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_ENDS_A_PARAGRAPH = {"p", "div", "blockquote", "pre", "hr", "table", "tr", "td", "ol", "ul", "li", *HEADING_LEVELS}
_END_TAG_IS_OPTIONAL = ("li", "td", "th")
_NEVER_SPOKEN = {"title", "script", "style", "template", "noscript", "nav", "rt", "rp", "annotation", "desc"}
_PAGE_FURNITURE = regex.compile(
    r"(?:doc-)?(?:page-?(?:num|number|no|header|footer)|backlink|running-?(?:head|header|foot|footer))|doc-toc"
)
_PAGE_BREAK = regex.compile(r"(?:doc-)?page-?break")
_PAGE_NUMBER = regex.compile(r"(?i)\W*+(?:(?:page|pg|p)\W*+)?(?:\d+|[ivxlc]+)?\W*+")
_HIDDEN_STYLE = regex.compile(r"display\s*:\s*none")


class _Page(BeautifulSoup):
    """Closes the tags that HTML lets a page leave open. Python's parser would put the rest of the page inside them."""

    def handle_starttag(self, name: str, *arguments: Any, **settings: Any) -> Tag | None:
        if name in _ENDS_A_PARAGRAPH:
            self.handle_endtag("p")
        if name in _END_TAG_IS_OPTIONAL and self.currentTag is not None and self.currentTag.name == name:
            self.handle_endtag(name)
        return super().handle_starttag(name, *arguments, **settings)


def parse(data: bytes, source: str, encoding: str | None = None) -> BeautifulSoup:
    try:
        return parse_text(decode(data, source, encoding))
    except ParserRejectedMarkup:
        raise RequestError(f"{source} is damaged: its markup cannot be read.") from None


def parse_text(text: str) -> BeautifulSoup:
    with warnings.catch_warnings(action="ignore"):  # that XHTML is XML. This parser reads both, and broken XHTML too
        return _Page(text, "html.parser")


def resolve(base: str, href: str) -> str:
    """Where a link in the file `base` leads: the name of a file, perhaps with "#id"."""
    if href.startswith("#"):
        return base + unquote(href)
    return posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(href))).lstrip("/")


def anchors(tag: Tag) -> list[str]:
    """The names by which a link can lead to this tag."""
    return [str(tag[key]) for key in ("id", "name") if tag.has_attr(key)]


def walk(root: Tag) -> Iterator[tuple[PageElement, bool]]:
    """Each node with True as it starts, and each tag again with False as it ends. A silent tag only starts.

    It does not recurse, since unclosed tags nest deeply.
    """
    stack: list[tuple[PageElement, bool]] = [(root, True)]
    while stack:
        node, is_start = stack.pop()
        yield node, is_start
        if is_start and isinstance(node, Tag) and not is_silent(node):
            stack.append((node, False))
            stack += [(child, True) for child in reversed(node.contents)]


def has_role(tag: Tag, pattern: regex.Pattern[str]) -> bool:
    """Whether the pattern matches one of the tag's EPUB types, ARIA roles or classes."""
    for key in ("epub:type", "role", "class"):
        names = " ".join(tag.get_attribute_list(key)).lower().replace("_", "-")
        if any(map(pattern.fullmatch, names.split())):
            return True
    return False


def is_silent(tag: Tag) -> bool:
    if tag.name in _NEVER_SPOKEN:
        return True
    if not tag.attrs:
        return False
    if tag.has_attr("hidden") or _HIDDEN_STYLE.search(str(tag.get("style", ""))):
        return True
    if tag.name == "div" and tag.get("title") in ("header", "footer"):  # a page's, as LibreOffice saves them
        return True
    if has_role(tag, _PAGE_BREAK):  # some books wrap a page's text in it
        return _PAGE_NUMBER.fullmatch(tag.get_text()) is not None
    return has_role(tag, _PAGE_FURNITURE)
