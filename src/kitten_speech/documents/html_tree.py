"""Parses a page into a tree, at a cost that grows no faster than the page."""

import itertools
import posixpath
from collections import Counter
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import unquote

import regex
from bs4 import Tag
from bs4.element import NavigableString

from kitten_speech.documents.limits import MAX_ATTRIBUTES, MAX_DEPTH, too_deep, too_many_attributes
from kitten_speech.errors import RequestError
from kitten_speech.text.parse.tags import BLOCK_TAGS

HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
CELLS = ("td", "th")
_MAX_OPEN = 50  # elements of one name. More than these were left open by mistake
_MAX_UNFINISHED = 20  # tags and comments without an end, each of which costs a search through the rest of the page
_ENDS_A_PARAGRAPH = {"p", "div", "blockquote", "pre", "hr", "table", "tr", "td", "ol", "ul", "li", *HEADING_LEVELS}
_ENDS_ITS_LIKE = ("li", "a", "rt", "rp", "tr", *CELLS)
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_CODE_OR_A_COMMENT = r"(?is)<(script|style)\b[^<>]*+(?<!/)>.*?(?:</\1|\Z)|<!--.*?(?:-->|\Z)"
_ATTRIBUTE = r"""[\s/]*+[^\s/>=]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?"""
_CROWDED_TAG = regex.compile(
    rf"(?:{_CODE_OR_A_COMMENT})(*SKIP)(*FAIL)"
    rf"|<(?=[a-zA-Z])(?:{_ATTRIBUTE}){{1,{MAX_ATTRIBUTES + 1}}}+(*SKIP){_ATTRIBUTE}"  # the first is the tag's name
)


def parse(text: str, source: str) -> Tag:
    if _CROWDED_TAG.search(text):
        raise too_many_attributes(source)
    try:
        return _Parser(source).parse(text)
    except AssertionError:  # which is how Python's parser rejects a declaration
        raise RequestError(f"{source} is damaged: its markup cannot be read.") from None


class _OpenElement(NamedTuple):
    name: str
    holder: Tag  # of its content
    depth: int  # of the holder in the tree


class _Parser(HTMLParser):
    """Reads HTML, XHTML and broken XHTML, and closes the elements that HTML lets a page leave open.

    Beautiful Soup's own use of this parser takes quadratic time over unclosed tags, and over many `<br>`.
    """

    def __init__(self, source: str) -> None:
        super().__init__()
        self._source = source
        self._stack = [_OpenElement("", Tag(name="html"), 0)]
        self._open_counts: Counter[str] = Counter()

    def parse(self, text: str) -> Tag:
        for _ in range(_MAX_UNFINISHED):
            self.feed(text)
            if not self.rawdata.startswith("<") or self._stack[-1].name in ("script", "style"):
                self.close()
                return self._stack[0].holder
            text = f"&lt;{self.rawdata[1:]}"  # what never ends is text
            self.reset()
        raise RequestError(f"{self._source} is damaged: many of its tags or comments have no end.")

    def handle_starttag(self, name: str, attributes: list[tuple[str, str | None]]) -> None:
        name = name.removeprefix("svg:")
        if name in _ENDS_A_PARAGRAPH:
            self.handle_endtag("p")
        if name in (*CELLS, "tr") and self._stack[-1].name in CELLS:
            self.handle_endtag(self._stack[-1].name)
        if name in _ENDS_ITS_LIKE and self._stack[-1].name == name:
            self.handle_endtag(name)
        _, holder, depth = self._stack[-1]
        tag = Tag(name=name, attrs={key: value or "" for key, value in attributes})
        holder.append(tag)
        if name in _VOID:
            return
        if self._open_counts[name] >= _MAX_OPEN:  # its content follows it, so that the tree grows no deeper
            self._stack.append(_OpenElement(name, holder, depth))
        elif depth < MAX_DEPTH:
            self._stack.append(_OpenElement(name, tag, depth + 1))
        else:
            raise too_deep(self._source)
        self._open_counts[name] += 1

    def handle_endtag(self, name: str) -> None:
        name = name.removeprefix("svg:")
        while name in self._open_counts:
            closed = self._stack.pop()
            self._open_counts[closed.name] -= 1
            if not self._open_counts[closed.name]:
                del self._open_counts[closed.name]
            if closed.holder is self._stack[-1].holder and closed.name in BLOCK_TAGS:
                closed.holder.append(Tag(name="div"))  # its content ends a block all the same
            if closed.name == name:
                return

    def handle_data(self, data: str) -> None:
        self._stack[-1].holder.append(NavigableString(data))

    def unknown_decl(self, data: str) -> None:
        if data.startswith("CDATA["):
            self.handle_data(data.removeprefix("CDATA["))


def resolve(base: str, href: str) -> str:
    """Return where a link in the file `base` leads: the name of a file, perhaps with "#id"."""
    if href.startswith("#"):
        return base + unquote(href)
    return posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(href))).lstrip("/")


def anchors(tag: Tag) -> list[str]:
    """List the names by which a link can lead to this tag."""
    return [str(tag[key]) for key in ("id", "name") if tag.has_attr(key)]


def has_role(tag: Tag, pattern: regex.Pattern[str]) -> bool:
    """Tell whether the pattern matches one of the tag's EPUB types or ARIA roles, which have fixed meanings."""
    return _has_name(tag, "epub:type", pattern) or _has_name(tag, "role", pattern)


def has_class(tag: Tag, pattern: regex.Pattern[str]) -> bool:
    """Tell whether the pattern matches one of the tag's classes. That is only a hint: an author makes them up."""
    return _has_name(tag, "class", pattern)


def _has_name(tag: Tag, key: str, pattern: regex.Pattern[str]) -> bool:
    return key in tag.attrs and any(map(pattern.fullmatch, str(tag[key]).lower().replace("_", "-").split()))


def has_style(tag: Tag, pattern: regex.Pattern[str]) -> bool:
    return "style" in tag.attrs and pattern.search(str(tag["style"])) is not None


def is_a_block(tag: Tag) -> bool:
    return tag.name in BLOCK_TAGS or tag.name in CELLS


def character_before(tag: Tag) -> str:
    """Find the character that stands right before the tag. At the start of a block there is none."""
    for node in itertools.islice(tag.previous_elements, 20):
        if isinstance(node, Tag) and is_a_block(node):
            break
        if isinstance(node, NavigableString) and node:
            return str(node)[-1]
    return ""
