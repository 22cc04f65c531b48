"""Reads the year, the description and the series from an EPUB's package file."""

import regex
from bs4 import BeautifulSoup, Tag

from kitten_speech.documents.edition import Edition, year_in
from kitten_speech.documents.html_tree import is_a_block, parse

MAX_DESCRIPTION_CHARS = 10_000


def edition_of(package: BeautifulSoup) -> Edition:
    dates = [each for each in package.find_all("date") if each.get("opf:event") != "modification"]
    year = year_in(" ".join(each.get_text() for each in dates))
    description = package.find("description")
    series, number = _series(package)
    return Edition(year, _plain(description.get_text()) if description else "", series, regex.sub(r"\.0+$", "", number))


def _plain(description: str) -> str:
    """Remove the HTML in which shops and Calibre write a description."""
    nodes = parse(description[:MAX_DESCRIPTION_CHARS], "the book's description").descendants
    return " ".join("".join(" " * is_a_block(node) if isinstance(node, Tag) else str(node) for node in nodes).split())


def _series(package: BeautifulSoup) -> tuple[str, str]:
    """Return the name and the book's number, from EPUB 3's collections or else from Calibre's entries."""
    entries = package.find_all("meta")
    refinements = {(each.get("refines"), each.get("property")): each.get_text().strip() for each in entries}
    for each in entries:
        link = f"#{each.get('id')}"
        is_a_series = refinements.get((link, "collection-type"), "series") == "series"
        if each.get("property") == "belongs-to-collection" and is_a_series and not each.has_attr("refines"):
            return " ".join(each.get_text().split()), refinements.get((link, "group-position"), "")
    named = {each.get("name"): str(each.get("content", "")).strip() for each in entries}
    return named.get("calibre:series", ""), named.get("calibre:series_index", "")
