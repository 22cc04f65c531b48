"""Recognizes a book that was made before books had a record, by its results and by the tags in its files."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av

from kitten_speech.batch.results import RESULTS, read_results
from kitten_speech.book.assemble import GENRE, track_name
from kitten_speech.book.record import BookRecord, StoredChapter

TRACK_LIST = "tracks.json"
COPYING_S = 60  # by which a copy of the folder may have changed the order of its files' times
_TAGS = {"title", "album", "artist", "album_artist", "genre", "encoder", "track", "media_type"}
_MP4_BRANDS = {"major_brand", "minor_version", "compatible_brands"}


def unrecorded_book(parts_folder: Path) -> BookRecord | None:
    """Return the record that such a book would have had, without its source and title. None if there is no book."""
    parts = list(read_results(parts_folder))
    return BookRecord(source=None, title="", parts=parts) if parts else None


def unrecorded_files(output: Path, parts_folder: Path, title: str) -> Iterator[tuple[Path, list[StoredChapter]]]:
    """Yield each audio file that is as that book's run left it, with its chapters."""
    listed = parts_folder / TRACK_LIST
    tracks = json.loads(listed.read_bytes())["tracks"] if listed.is_file() else []
    for path in sorted(output.glob("*.mp3")) if output.is_dir() else [output]:
        tags, chapters = _read_tags(path)
        if not output.is_dir():
            is_ours = tags.get("album") == title and not _is_newer(path, parts_folder / RESULTS)
        elif path.name in tracks:
            is_ours = not _is_newer(path, listed)
        else:  # the list was written last, so a killed run has left its tracks out
            is_ours = tags.get("album") == title
        if is_ours and chapters:
            yield path, chapters


def _is_newer(audio: Path, written_after_it: Path) -> bool:
    return audio.stat().st_mtime > written_after_it.stat().st_mtime + COPYING_S


def _read_tags(path: Path) -> tuple[dict[str, str], list[StoredChapter]]:
    """Return a file's tags and chapters. Both are empty if another program has written or tagged it."""
    if not path.is_file():
        return {}, []
    with suppress(av.FFmpegError, ValueError, KeyError), av.open(f"file:{path.absolute()}") as file:
        tags = dict(file.metadata)
        if tags["genre"] == GENRE and tags["encoder"].startswith("Lavf") and set(tags) <= _TAGS | _MP4_BRANDS:
            if "track" not in tags:
                titles = [chapter["metadata"].get("title", "") for chapter in file.chapters()]
                return tags, [StoredChapter(number=number, title=each) for number, each in enumerate(titles, 1)]
            number, count = map(int, tags["track"].split("/"))
            if path.name == track_name(number, tags.get("title", ""), count):
                return tags, [StoredChapter(number=number, title=tags.get("title", ""))]
    return {}, []
