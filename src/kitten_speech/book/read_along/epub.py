"""Writes the read-along book: a copy of the EPUB with its sentences marked, their audio, and the overlays."""

import io
import itertools
import posixpath
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import numpy as np

from kitten_speech.book.assemble import Assembler
from kitten_speech.book.plan import PlannedChapter
from kitten_speech.book.read_along import marking, overlays, upgrade
from kitten_speech.book.read_along.marking import NOBODY, SENTENCE_CLASS, Owners, Target
from kitten_speech.book.read_along.overlays import Clip
from kitten_speech.book.read_along.xml import Element, Ids, add, link, parse_page, parse_xml, serialized
from kitten_speech.documents.archive import Archive
from kitten_speech.documents.document import Document
from kitten_speech.documents.epub import CONTAINER
from kitten_speech.documents.epub_text import decode_files
from kitten_speech.documents.html_tree import resolve
from kitten_speech.errors import RequestError, quoted
from kitten_speech.system.files import scratch_beside

ACTIVE_CLASS = "-epub-media-overlay-active"
# The book's own rules for spans are not meant for ours.
STYLE_SHEET = f"""\
span.{SENTENCE_CLASS} {{ all: unset !important; }}
span.{SENTENCE_CLASS}::before, span.{SENTENCE_CLASS}::after {{ content: none !important; }}
.{ACTIVE_CLASS}, span.{SENTENCE_CLASS}.{ACTIVE_CLASS} {{ background-color: rgba(255, 214, 0, 0.4) !important; }}
"""
_PAGE, _CSS, _SMIL = "application/xhtml+xml", "text/css", "application/smil+xml"
_MAY_DIFFER_BY = 20  # letters of a page, where two parsers read an entity in their own ways
_NOT_COPIED = ("mimetype", "meta-inf/signatures.xml")  # a signature would no longer hold


class ReadAlong:
    """Making it marks the pages, so that a book that cannot be marked is refused before any speech."""

    def __init__(
        self, path: Path, document: Document, chapters: Sequence[PlannedChapter], encoding: str | None
    ) -> None:
        if not document.pages:
            raise RequestError(f"a read-along book is made from an EPUB, and {path} is none. Name an .m4b file.")
        self._path, self._chapters = path, chapters
        self._state = _state_of(path)
        self._files: dict[str, bytes] = {}  # that are new or changed
        self._targets: dict[str, list[Target]] = {}  # of each page that is spoken
        with zipfile.ZipFile(path) as file:
            archive = Archive(file, path)
            self._stored_names = {name.casefold(): name for name in archive.names()}
            root = parse_xml(archive.read_xml(CONTAINER), recover=True).find(".//{*}rootfile[@full-path]")
            self._package_name = "" if root is None else root.get("full-path", "")
            self._package = parse_xml(archive.read_xml(self._package_name), recover=True)
            self._ids = Ids(self._package)
            self._items = self._list_each_file_once()
            if any(item.get("media-overlay") for item in self._items.values()):
                raise RequestError(f"{path} has read-along audio already. Give the book without it.")
            self._folder = self._free_folder()
            is_old = not self._package.get("version", "").startswith("3")
            self._mark_pages(archive, document, encoding, is_old=is_old)
            if is_old:
                upgrade.upgrade_package(self._package, self._section("metadata"), self._ids)
            if not any("nav" in item.get("properties", "").split() for item in self._items.values()):
                self._add_navigation(archive, document)
        if not self._targets:
            raise RequestError(
                f"the spoken text of {path} is all in pictures, so none can be marked. Name an .m4b file."
            )

    def write(self, output: Path, assembler: Assembler, narrator: str, scratch_folder: Path) -> float:
        """Write the book, and return the length of its audio in seconds. Only one chapter's is on disk twice."""
        if _state_of(self._path) != self._state:
            raise RequestError(f"{self._path} has changed while it was spoken. Run the command again.")
        targets: defaultdict[int, list[Target]] = defaultdict(list)  # of each sentence
        for target in itertools.chain(*self._targets.values()):
            targets[target.sentence].append(target)
        with zipfile.ZipFile(output, "w") as book:
            book.writestr(zipfile.ZipInfo("mimetype"), "application/epub+zip")  # first, and not compressed
            clips: list[Clip | None] = []
            for chapter in self._chapters:
                is_marked = [len(clips) + at in targets for at in range(len(chapter.parts))]
                clips += self._add_audio(book, chapter, is_marked, assembler, scratch_folder)
            shares = {number: overlays.shared(clip, targets[number]) for number, clip in enumerate(clips) if clip}
            total_ms = 0
            for number, (page, own) in enumerate(self._targets.items(), 1):
                total_ms += self._add_overlay(number, page, [(each, next(shares[each.sentence])) for each in own])
            self._describe(total_ms, narrator)
            self._files[self._package_name] = serialized(self._package)
            self._copy_the_rest(book)
        return total_ms / 1000

    def _list_each_file_once(self) -> dict[str, Element]:
        """Return the manifest's items by name, and remove those that name a file again with "#id"."""
        items: dict[str, Element] = {}
        kept_ids = {}
        manifest = self._section("manifest")
        for item in manifest.findall("{*}item[@href]"):
            item.set("href", item.get("href", "").partition("#")[0])
            kept = items.setdefault(self._name_of(item), item)
            kept_ids[item.get("id")] = kept.get("id", "")
            if kept is not item:
                kept.attrib.update({key: value for key, value in item.attrib.items() if key not in kept.attrib})
                manifest.remove(item)
        spine, in_the_spine = self._section("spine"), set()
        for reference in spine.findall("{*}itemref"):
            reference.set("idref", kept_ids.get(reference.get("idref"), ""))
            if reference.get("idref") in in_the_spine:
                spine.remove(reference)
            in_the_spine.add(reference.get("idref"))
        return items

    def _mark_pages(self, archive: Archive, document: Document, encoding: str | None, *, is_old: bool) -> None:
        owners = _owners(document, self._chapters)
        spoken = {
            each.name: each for each in document.pages if (owners[each.offset :][: len(each.text)] != NOBODY).any()
        }
        sheets = {name: archive.read(name).decode("latin-1") for name in self._named(_CSS) if name in archive}
        fixed = marking.styled_by_position(sheets.values())
        names = dict.fromkeys([*spoken, *(name for name in self._named(_PAGE) if is_old and name in archive)])
        texts, _ = decode_files({name: archive.read_markup(name) for name in names}, str(self._path), encoding)
        style_sheet = self._add_item("read-along.css", _CSS, STYLE_SHEET.encode())
        for name, text in texts.items():
            root = self._parsed(name, text, spoken[name].text if name in spoken else "")
            if is_old:
                upgrade.upgrade_page(root, document.title)
            if properties := upgrade.properties_of(root) | set(self._items[name].get("properties", "").split()):
                self._items[name].set("properties", " ".join(sorted(properties)))
            if page := spoken.get(name):
                own = marking.styled_by_position(each.text or "" for each in root.iter("{*}style"))
                targets = marking.mark(root, page.text, owners[page.offset :][: len(page.text)], fixed | own)
                if targets:
                    self._targets[name] = targets
                for head in root.iterchildren("{*}head"):
                    add(head, "link", {"rel": "stylesheet", "type": _CSS, "href": link(name, style_sheet)})
            self._files[name] = serialized(root)
        for name, css in sheets.items() if is_old else ():
            self._files[name] = upgrade.upgraded_style_sheet(css).encode("latin-1")

    def _parsed(self, name: str, markup: str, text: str) -> Element:
        """Parse a page, and refuse it if that loses some of the `text` that the book's reader has found in it."""
        try:
            root = parse_page(markup)
        except ValueError:
            root = None
        if root is None or _letters(root.xpath("string()")) < _letters(text) - _MAY_DIFFER_BY:
            raise RequestError(f"{self._path} is damaged: {quoted(name)} is not XHTML. Mend it, or name an .m4b file.")
        return root

    def _add_navigation(self, archive: Archive, document: Document) -> None:
        ncx_name = next((name for name in self._named("application/x-dtbncx+xml") if name in archive), "")
        ncx = parse_xml(archive.read_xml(ncx_name), recover=True) if ncx_name else None
        name = self._add_item("contents.xhtml", _PAGE)
        self._items[name].set("properties", "nav")
        self._files[name] = serialized(upgrade.navigation(ncx, ncx_name, name, document.title, document.pages[0].name))

    def _add_audio(
        self, book: zipfile.ZipFile, chapter: PlannedChapter, is_marked: list[bool], assembler: Assembler, folder: Path
    ) -> Sequence[Clip | None]:
        if not any(is_marked):
            return [None] * len(is_marked)
        name, scratch = self._add_item(f"{chapter.number:03}.mp3", "audio/mpeg"), scratch_beside(folder / "audio")
        try:
            timeline = assembler.write(scratch, [chapter])
            with scratch.open("rb") as audio:
                _store(book, name, audio, scratch.stat().st_size, zipfile.ZIP_STORED)
        finally:
            scratch.unlink(missing_ok=True)
        return overlays.clips_of(name, timeline, is_marked)

    def _add_overlay(self, number: int, page: str, pairs: list[tuple[Target, Clip]]) -> int:
        """Add a page's overlay, and return its length in milliseconds."""
        pairs = [(target, clip) for target, clip in pairs if clip.end_ms > clip.start_ms]
        name = self._add_item(f"{number:03}.smil", _SMIL)
        self._files[name] = serialized(overlays.overlay(name, page, pairs))
        overlay_id, length_ms = self._items[name].get("id", ""), sum(clip.end_ms - clip.start_ms for _, clip in pairs)
        self._items[page].set("media-overlay", overlay_id)
        attributes = {"property": "media:duration", "refines": f"#{overlay_id}"}
        add(self._section("metadata"), "meta", attributes, overlays.clock(length_ms))
        return length_ms

    def _describe(self, total_ms: int, narrator: str) -> None:
        """Add the facts about the audio. The date is the source file's, so that a second run gives the same bytes."""
        facts = {
            "media:duration": overlays.clock(total_ms),
            "media:narrator": narrator,
            "media:active-class": ACTIVE_CLASS,
            "dcterms:modified": f"{datetime.fromtimestamp(self._path.stat().st_mtime, UTC):%Y-%m-%dT%H:%M:%SZ}",
        }
        metadata = self._section("metadata")
        for entry in metadata.findall("{*}meta"):
            if entry.get("property") in facts and not entry.get("refines"):
                metadata.remove(entry)
        for name, value in facts.items():
            if value.strip():
                add(metadata, "meta", {"property": name}, "".join(filter(str.isprintable, value)))

    def _copy_the_rest(self, book: zipfile.ZipFile) -> None:
        changed = {self._stored_names.get(name.casefold(), name): data for name, data in self._files.items()}
        with zipfile.ZipFile(self._path) as source:
            for name, entry in {entry.filename: entry for entry in source.infolist()}.items():
                if name not in changed and name.casefold() not in _NOT_COPIED and not entry.is_dir():
                    with source.open(entry) as content:
                        _store(book, name, content, entry.file_size, zipfile.ZIP_DEFLATED)
        for name, data in changed.items():
            _store(book, name, io.BytesIO(data), len(data), zipfile.ZIP_DEFLATED)

    def _add_item(self, file_name: str, media_type: str, data: bytes | None = None) -> str:
        """List a new file in the manifest, and return its name in the archive."""
        name = f"{self._folder}/{file_name}"
        attributes = {
            "id": self._ids.new("read-along"),
            "href": link(self._package_name, name),
            "media-type": media_type,
        }
        self._items[name] = add(self._section("manifest"), "item", attributes)
        if data is not None:
            self._files[name] = data
        return name

    def _section(self, name: str) -> Element:
        section = self._package.find(f"{{*}}{name}")
        return add(self._package, name) if section is None else section

    def _named(self, media_type: str) -> Iterable[str]:
        return [name for name, item in self._items.items() if item.get("media-type") == media_type]

    def _name_of(self, item: Element) -> str:
        return resolve(self._package_name, item.get("href", ""))

    def _free_folder(self) -> str:
        folder = posixpath.join(posixpath.dirname(self._package_name), "read-along")
        while any(name.startswith(folder.casefold()) for name in self._stored_names):
            folder += "-2"
        return folder


def _owners(document: Document, chapters: Sequence[PlannedChapter]) -> Owners:
    """Number the parts, and give each its characters. Words that are spoken again stay with their first part."""
    owners = np.full(sum(len(page.text) for page in document.pages), NOBODY, np.int32)
    for number, part in enumerate(part for chapter in chapters for part in chapter.parts):
        for start, end in part.places:
            own = owners[start:end]
            own[own == NOBODY] = number
    return owners


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))


def _state_of(path: Path) -> tuple[int, int]:
    return path.stat().st_size, path.stat().st_mtime_ns


def _store(book: zipfile.ZipFile, name: str, content: IO[bytes], size: int, compression: int) -> None:
    entry = zipfile.ZipInfo(name)
    entry.compress_type, entry.file_size, entry.external_attr = compression, size, 0o644 << 16
    with book.open(entry, "w") as sink:
        shutil.copyfileobj(content, sink)
