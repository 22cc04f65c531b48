"""Lets each word of an EPUB know where it stands, so that a read-along book can mark it there.

A place counts the characters of the pages' text, without their markup, through the whole book.
"""

from collections.abc import Mapping

from bs4 import Tag
from bs4.element import NavigableString, PageElement

from kitten_speech.documents.document import PageText
from kitten_speech.text.source import located, span


def place_strings(pages: Mapping[str, Tag]) -> list[PageText]:
    """Give the pages' strings their places. This must come before anything is taken out of them."""
    placed, offset = [], 0
    for name, page in pages.items():
        strings = [node for node in page.descendants if isinstance(node, NavigableString)]
        placed.append(PageText(name, offset, "".join(strings)))
        for string in strings:
            vars(string)["place"] = offset
            offset += len(string)
    return placed


def text_of(string: PageElement) -> str:
    """Return a string's text, which knows its place if the string has one."""
    place = vars(string).get("place")
    return str(string) if place is None else located(str(string), place)


def string_of(text: str) -> NavigableString:
    """Make a string of a slice of `text_of`, which keeps its place."""
    string = NavigableString(str(text))
    if place := span(text):
        vars(string)["place"] = place[0]
    return string
