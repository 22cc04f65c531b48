"""Finds a table of contents on printed pages."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import regex

from kitten_speech.documents.document import CONTENTS_HEADING, LEADER, title_words
from kitten_speech.documents.line import Line
from kitten_speech.text.omission import Omission

_ENTRY = regex.compile(rf"(?P<title>.+?)(?:\t|{LEADER.pattern})\s*(?:(?P<page>[0-9]{{1,5}})|[ivxlc]+)")
_MAX_ENTRY_CHARS = 400
_PLACES_TRIED = 3  # of a title, which running heads repeat


class _Entry(NamedTuple):
    line: Line
    title: tuple[str, ...]
    page: int | None  # None for a Roman numeral


def without_printed_contents(pages: Sequence[Sequence[Line]], omissions: list[Omission]) -> list[list[Line]]:
    """Remove a table of contents. A price list has dots and numbers too, but they lead to no titles."""
    entries = [[entry for line in page if (entry := _entry(line))] for page in pages]
    if not any(entries):
        return [list(page) for page in pages]
    listed = {entry.line for page in entries for entry in page}
    places: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for line in (line for page in pages for line in page if line not in listed):
        places[title_words(line.text)].append(line.page)

    result = []
    for page, its_entries in zip(pages, entries, strict=True):
        table = _table(page, its_entries, places, pages)
        omissions += (Omission(line.text, "table of contents") for line in page if line in table)
        result.append([line for line in page if line not in table])
    return result


def _entry(line: Line) -> _Entry | None:
    found = _ENTRY.fullmatch("\t".join(line.cells)) if len(line.text) <= _MAX_ENTRY_CHARS else None
    if not found:
        return None
    return _Entry(line, title_words(found["title"]), int(found["page"]) if found["page"] else None)


def _table(
    page: Sequence[Line],
    entries: Sequence[_Entry],
    places: Mapping[tuple[str, ...], list[int]],
    pages: Sequence[Sequence[Line]],
) -> set[Line]:
    """Find the lines from the first entry that leads to its title to the last, and their heading."""

    def offsets(entry: _Entry) -> set[int]:
        """Find the distances between the entry's number and the pages that have its title."""
        later = places.get(entry.title, [])
        start = bisect.bisect_right(later, entry.line.page)
        found = later[start : start + _PLACES_TRIED]
        return {entry.page - at for at in found if entry.page is not None and _may_have_number(pages[at], entry.page)}

    votes = Counter(offset for entry in entries for offset in offsets(entry))
    if not votes:
        return set()
    [(offset, count)] = votes.most_common(1)
    if count < max(2, len(entries) / 3):
        return set()
    proven = [
        at for at, each in enumerate(entries) if offset in offsets(each) or (not each.page and each.title in places)
    ]
    within = entries[proven[0] : proven[-1] + 1]
    table = {entry.line for entry in within if not entry.page or entry.page - offset < len(pages)}
    return table | {line for line in page if CONTENTS_HEADING.fullmatch(line.text)}


def _may_have_number(page: Sequence[Line], number: int) -> bool:
    """Tell whether this may be the page's number: one that the file counts up to by then, or that the page shows."""
    edges = (*page[:2], *page[-2:])
    return number <= page[0].page + 1 or any(str(number) in line.text.split() for line in edges)
