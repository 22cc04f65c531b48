"""Removes what a file has besides its book: a typed table of contents, and Project Gutenberg's header and licence."""

from collections.abc import Collection

import regex

from kitten_speech.documents.document import NOTES_HEADING, Document
from kitten_speech.documents.typed_contents import typed_contents
from kitten_speech.text.omission import Omission

_GUTENBERG = regex.compile(r"[* ]*(?P<edge>START|END) OF TH(?:E|IS) PROJECT GUTENBERG EBOOK")


def remove_boilerplate(document: Document) -> None:
    _remove_gutenberg_notices(document)
    _remove(document, typed_contents(document), "table of contents")
    _remove_headings_of_moved_notes(document)


def _remove_headings_of_moved_notes(document: Document) -> None:
    """Remove the headings that stand over nothing, once the notes have joined their chapters."""
    blocks = document.blocks
    if not any(block.kind == "note" for block in blocks):
        return
    numbers: set[int] = set()
    section: list[int] = []  # a heading of notes, and those under it so far
    for number, block in enumerate(blocks):
        if block.kind == "paragraph" and not NOTES_HEADING.fullmatch(block.text):
            section = []
        elif block.kind == "heading" and section and 0 < blocks[section[0]].level < block.level:
            section.append(number)
        elif block.kind in ("heading", "paragraph"):
            numbers.update(section)
            section = [number] if NOTES_HEADING.fullmatch(block.text) else []
    _remove(document, numbers.union(section), "heading of notes that are spoken with their chapters")


def _remove(document: Document, numbers: Collection[int], reason: str) -> None:
    """Remove the blocks with these numbers, and the entries of the contents that lead to them."""
    texts = (document.blocks[number].text for number in sorted(numbers))
    document.omissions += (Omission(text, reason) for text in texts if text)
    document.remove(numbers, entries_at=numbers)


def _remove_gutenberg_notices(document: Document) -> None:
    edges = [(found["edge"], at) for at, each in enumerate(document.blocks) if (found := _GUTENBERG.match(each.text))]
    if [edge for edge, _ in edges] != ["START", "END"]:
        return
    (_, start), (_, end) = edges
    _remove(document, {*range(start + 1), *range(end, len(document.blocks))}, "Project Gutenberg's header or licence")
    document.warnings.append("Project Gutenberg's header and licence are left out.")
