"""Text files, as people save them."""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from kitten_speech.errors import RequestError

MAX_BYTES = 256 << 20  # not a limit on books, but on /dev/zero
# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def decode(data: bytes, source: str) -> str:
    """Unicode with a byte-order mark, else UTF-8, else Windows-1252. Line ends become \\n."""
    marked = [encoding for mark, encoding in _MARKS if data.startswith(mark)]
    for encoding in marked[:1] or ("utf-8", "cp1252"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")  # DOS's end-of-file mark
    raise RequestError(f"{source} is not text in a known encoding. Save it as UTF-8.")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RequestError(f"cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise RequestError(f"{path} is larger than {MAX_BYTES >> 20} MB, which would be months of speech.")
    return decode(data, str(path))


def decode_arriving(blocks: Iterable[bytes], source: str) -> Iterator[str]:
    """As `decode`, but it cannot look ahead: a byte that is not UTF-8 is taken as Windows-1252."""
    blocks, start = iter(blocks), b""
    while len(start) < len(codecs.BOM_UTF32) and (block := next(blocks, b"")):
        start += block
    encoding = next((encoding for mark, encoding in _MARKS if start.startswith(mark)), "utf-8")
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape" if encoding == "utf-8" else "replace")
    for block in itertools.chain([start], blocks, [b""]):
        text = re.sub("[\udc80-\udcff]", _as_cp1252, decoder.decode(block, final=not block))
        if "\0" in text:
            raise RequestError(f"{source} is not text in a known encoding. Send UTF-8.")
        yield text


def _as_cp1252(found: re.Match[str]) -> str:
    return found[0].encode(errors="surrogateescape").decode("cp1252", "replace")
