"""Removes what a file has besides its book: a printed table of contents, and Project Gutenberg's header and licence."""

import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import regex

from kitten_speech.documents.document import Block, Document, ends_a_sentence

MAX_TITLE_CHARS = 200
MAX_TITLE_WORDS = 30
MAX_LABEL_WORDS = 4  # of an entry that is no title in the book, such as "About the Author"
MAX_CONTENTS = 50  # tables in one book. A collection has one for each of its works
_CONTENTS = regex.compile(
    r"(?i)(?:(?:table of )?contents|inhalt|inhaltsverzeichnis|table des mati\u00e8res|sommaire|[i\u00ed]ndice"
    r"|sum\u00e1rio|inhoud|\u043e\u0433\u043b\u0430\u0432\u043b\u0435\u043d\u0438\u0435|\u76ee[\u5f55\u9304\u6b21])[.:]?"
)
_FILLER = regex.compile(r"\d+|[ivxlc]+|chapter|chap|part|page")  # a word of an entry that its title may lack
_NOTES = regex.compile(r"(?i)(?:end|foot)?notes:?")
_GUTENBERG = regex.compile(r"[* ]*(?P<edge>START|END) OF TH(?:E|IS) PROJECT GUTENBERG EBOOK")


def remove_boilerplate(document: Document) -> None:
    _remove_gutenberg_notices(document)
    _remove_printed_contents(document)
    _remove_headings_of_moved_notes(document)


def _remove_headings_of_moved_notes(document: Document) -> None:
    """Once the notes have joined their chapters, their heading stands over nothing."""
    blocks, numbers = document.blocks, set()
    for number, block in enumerate(blocks):
        is_over_nothing = number + 1 == len(blocks) or blocks[number + 1].kind == "heading"
        if is_over_nothing and _NOTES.fullmatch(block.text):
            numbers.add(number)
    if any(block.kind == "note" for block in blocks):
        _remove(document, numbers)


def _remove_printed_contents(document: Document) -> None:
    blocks = document.blocks
    starts = [number for number, block in enumerate(blocks) if _CONTENTS.fullmatch(block.text)]
    if not starts:
        return
    titles, linked = _Titles(blocks), {entry.block for entry in document.contents}
    tables = [_printed_contents(blocks, start, titles, linked) for start in starts[:MAX_CONTENTS]]
    _remove(document, {number for table in tables for number in table})


def _remove(document: Document, numbers: set[int]) -> None:
    """Remove the blocks with these numbers, and the entries of the contents that lead to them."""
    kept = [number for number in range(len(document.blocks)) if number not in numbers]
    entries = [entry for entry in document.contents if entry.block not in numbers]
    document.contents = [replace(entry, block=bisect.bisect_left(kept, entry.block)) for entry in entries]
    document.blocks = [document.blocks[number] for number in kept]


def _remove_gutenberg_notices(document: Document) -> None:
    edges = [(found["edge"], at) for at, each in enumerate(document.blocks) if (found := _GUTENBERG.match(each.text))]
    if [edge for edge, _ in edges] != ["START", "END"]:
        return
    (_, start), (_, end) = edges
    _remove(document, {*range(start + 1), *range(end, len(document.blocks))})
    document.warnings.append("Project Gutenberg's header and licence are left out.")


def _words(text: str) -> tuple[str, ...]:
    return tuple(regex.findall(r"\w+", text.casefold()))


class _Titles:
    """The short blocks of a book, any of which may be a title that its contents repeat."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._places: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        self._last_with_word: dict[str, int] = {}
        for number, block in enumerate(blocks):
            if len(block.text) <= MAX_TITLE_CHARS:
                self._places[_words(block.text)].append(number)
                self._last_with_word.update(dict.fromkeys(_words(block.text), number))

    def listed_by(self, words: tuple[str, ...], number: int) -> int | None:
        """If the block `number`, which has these words, is made of later titles: the block of the first of them."""
        if not all(_FILLER.fullmatch(word) or self._last_with_word.get(word, 0) > number for word in words):
            return None
        for start in range(min(len(words), 3)):  # the entry may start with a number that the title lacks
            for end in range(min(len(words), MAX_TITLE_WORDS), start, -1):
                places = self._places.get(words[start:end], [])
                if places and places[-1] > number:
                    return places[bisect.bisect_right(places, number)]
            if not _FILLER.fullmatch(words[start]):
                break
        return None


def _printed_contents(blocks: Sequence[Block], start: int, titles: _Titles, linked: set[int]) -> range:
    """The blocks of the table whose heading is at `start`.

    It ends before the first title that it lists, and before any block in `linked`, which the file's contents lead to.
    """
    first_title, end = len(blocks), start + 1
    for number in range(start + 1, len(blocks)):
        block, words = blocks[number], _words(blocks[number].text)
        if number >= first_title or number in linked:
            break
        title = titles.listed_by(words, number)
        if title is not None:
            first_title = min(first_title, title)
        if block.kind == "paragraph" and (title is not None or _NOTES.fullmatch(block.text)):
            end = number + 1
        is_a_label = len(words) <= MAX_LABEL_WORDS and not ends_a_sentence(block.text)
        if title is None and not is_a_label and not all(map(_FILLER.fullmatch, words)):
            break
    heads_a_text = end == start + 1 and end < len(blocks) and blocks[end].kind == "paragraph"
    return range(0) if heads_a_text else range(start, end)
