"""Finds the cover of an audiobook: the picture that the user names, or else the book's own."""

import zipfile
from pathlib import Path

from kitten_speech.book.cover import Cover, read_cover
from kitten_speech.book.svg import draw_svg
from kitten_speech.core.job import Watcher
from kitten_speech.documents.archive import Archive
from kitten_speech.documents.document import Document
from kitten_speech.documents.html_tree import resolve
from kitten_speech.errors import RequestError
from kitten_speech.text.decode import read_bytes


def chosen_cover(named: Path | None, book: Path, document: Document, watcher: Watcher) -> Cover | None:
    if named:
        data = read_bytes(named)
        if cover := read_cover(data) or draw_svg(data, lambda link: None):
            return cover
        raise RequestError(
            f"{named} is not a picture that can be read. Use JPEG, PNG, or an SVG that needs no other file."
        )
    if not document.cover:
        return None

    def read_linked(link: str) -> bytes | None:
        with zipfile.ZipFile(book) as file:
            archive, name = Archive(file, book), resolve(document.cover_name, link)
            return archive.read(name) if name in archive else None

    cover = read_cover(document.cover) or draw_svg(document.cover, read_linked)
    if not cover:
        watcher.warn("Warning: the book's cover is not a picture that can be read. Give one with --cover.")
    return cover
