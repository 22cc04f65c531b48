"""The ZIP archive of an EPUB or a DOCX file, with limits on what it unpacks to."""

import zipfile
from pathlib import Path

from kitten_speech.documents.limits import MAX_ELEMENTS, check_elements, check_xml, count_elements
from kitten_speech.errors import RequestError, quoted

MAX_UNPACKED_MB, MAX_TEXT_MB = 1000, 64
_TEXT_SUFFIXES = (".xml", ".xhtml", ".html", ".htm", ".opf", ".ncx", ".rels")


class Archive:
    def __init__(self, file: zipfile.ZipFile, path: Path) -> None:
        """Check the entries' declared sizes, which is enough, since zipfile unpacks no more than those."""
        self._file, self.path = file, path
        entries = file.infolist()
        if any(entry.flag_bits & 1 for entry in entries):
            raise RequestError(f"{path} is locked with a password. Use a copy without one.")
        if sum(entry.file_size for entry in entries) > MAX_UNPACKED_MB << 20:
            raise RequestError(f"{path} unpacks to too much. Allowed: {MAX_UNPACKED_MB} MB.")
        self._bytes_read = self._elements_read = 0
        self._check_text(sum(each.file_size for each in entries if each.filename.lower().endswith(_TEXT_SUFFIXES)))
        self._entries = {entry.filename.casefold(): entry for entry in entries}  # books made on Windows mix the cases

    def names(self) -> list[str]:
        return [entry.filename for entry in self._entries.values()]

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._entries

    def read(self, name: str) -> bytes:
        if name not in self:
            raise RequestError(f"{self.path} is damaged: it lacks {quoted(name)}.")
        entry = self._entries[name.casefold()]
        self._bytes_read += entry.file_size
        self._check_text(self._bytes_read)
        return self._file.read(entry)

    def read_markup(self, name: str, max_elements: int = MAX_ELEMENTS) -> bytes:
        """Read a file that is to be parsed. `max_elements` is for all such files together."""
        data = self.read(name)
        self._elements_read += count_elements(data)
        check_elements(self._elements_read, self.path, max_elements)
        return data

    def read_xml(self, name: str, max_elements: int = MAX_ELEMENTS) -> bytes:
        data = self.read_markup(name, max_elements)
        check_xml(data, self.path)
        return data

    def _check_text(self, size: int) -> None:
        if size > MAX_TEXT_MB << 20:
            raise RequestError(f"{self.path} unpacks to too much text. Allowed: {MAX_TEXT_MB} MB, with its markup.")
