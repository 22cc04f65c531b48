"""Text files and pipes, as people save and send them."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path

from kitten_speech.errors import RequestError, quoted
from kitten_speech.job import Watcher

MAX_BYTES = 256 << 20  # not a limit on books, but on /dev/zero
HEAD_BYTES = 5  # enough to show a byte-order mark, or a document's signature
USE_THE_FLAG = "name its encoding with --encoding, such as cp1251, gbk or mac-roman, or save it as UTF-8"
SAVE_AS_UTF8 = "save it as UTF-8"
_DOCUMENTS = {b"%PDF-": "a PDF", b"%!PS": "a PostScript", b"{\\rtf": "an RTF"}  # whose bytes can pass for text
_MEAN_WINDOWS_1252 = ("iso-8859-1", "latin1", "us-ascii", "cp1252")  # in a page, as browsers read them
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x19]")  # which no editor writes


def check_encoding(name: str | None) -> None:
    try:
        "a".encode("utf-8" if name is None else name)
    except (LookupError, ValueError):
        raise RequestError(f"unknown encoding {quoted(name)}. Examples: utf-8, cp1251, gbk, mac-roman.") from None


def decode(
    data: bytes, source: str, encoding: str | None = None, remedy: str = USE_THE_FLAG, *, declared: str | None = None
) -> str:
    """By its byte-order mark, else in `encoding`, else as UTF-8, as a page has `declared`, or as Windows-1252.

    Line ends become \\n.
    """
    from bs4 import UnicodeDammit

    check_encoding(encoding)
    _refuse_a_document(data, source)
    if len(data) > MAX_BYTES:
        raise RequestError(f"{source} is larger than {MAX_BYTES >> 20} MB, which would be months of speech.")
    wanted = [codecs.lookup(encoding).name] if encoding else ["utf-8", "cp1252"]
    if declared and not encoding:
        wanted.insert(1, "windows-1252" if declared in _MEAN_WINDOWS_1252 else declared)
    read = UnicodeDammit(data, user_encodings=wanted)
    text = read.unicode_markup or ""
    taken = read.original_encoding
    # Past the encodings that it is given, the library guesses.
    is_a_guess = text and (
        taken not in (*wanted, read.detector.sniffed_encoding) or read.contains_replacement_characters
    )
    is_assumed = taken == "cp1252" and not encoding
    if is_a_guess or "\0" in text or (is_assumed and _CONTROL.search(text)):
        raise _not_text(source, encoding, remedy)
    if is_assumed:
        _warn_of_windows_1252(source, remedy)
    return text.replace("\r\n", "\n").replace("\r", "\n").strip("\ufeff\x1a")  # a doubled mark, and DOS's end of file


def read_text(path: Path, encoding: str | None = None, remedy: str = USE_THE_FLAG) -> str:
    """`remedy` is what a user can do about a file that is not Unicode."""
    return decode(read_bytes(path), str(path), encoding, remedy)


def read_bytes(path: Path, limit: int = MAX_BYTES + 1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise RequestError(f"cannot read {path}: {error.strerror}.") from None


def decode_arriving(pipe: io.BufferedReader, source: str, encoding: str | None = None) -> Iterator[str]:
    """As `decode`, a character at a time. It cannot look ahead, so it takes single bytes as Windows-1252."""
    from bs4.dammit import EncodingDetector

    head = pipe.peek(HEAD_BYTES)
    _refuse_a_document(head, source)
    _, marked = EncodingDetector.strip_byte_order_mark(head)
    taken = marked or encoding or "utf-8"
    if "\0" in head.decode(taken, "ignore"):
        raise _not_text(source, encoding, USE_THE_FLAG)
    text = io.TextIOWrapper(pipe, taken, errors="strict" if marked or encoding else "surrogateescape")
    has_warned = False
    try:
        while character := text.read(1):
            if "\udc80" <= character <= "\udcff":
                character = character.encode(errors="surrogateescape").decode("cp1252")
                if not has_warned:
                    _warn_of_windows_1252(source, USE_THE_FLAG)
                has_warned = True
            if character == "\0":
                raise _not_text(source, encoding, USE_THE_FLAG)
            yield character
    except UnicodeError:
        raise _not_text(source, encoding, USE_THE_FLAG) from None


def _refuse_a_document(data: bytes, source: str) -> None:
    for signature, kind in _DOCUMENTS.items():
        if data[:1024].removeprefix(codecs.BOM_UTF8).lstrip().startswith(signature):
            raise RequestError(f"{source} is not text but {kind} document. Save it as plain text.")


def _not_text(source: str, encoding: str | None, remedy: str) -> RequestError:
    return RequestError(f"{source} is not text in {encoding or 'a known encoding'}. If it is text, {remedy}.")


def _warn_of_windows_1252(source: str, remedy: str) -> None:
    Watcher().warn(f"Warning: {source} is not Unicode, and was read as Windows-1252. If that is wrong, {remedy}.")
