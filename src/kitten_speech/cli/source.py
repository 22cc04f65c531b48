"""The text that a command is given: an argument, a file, or standard input."""

import contextlib
import os
import queue
import threading
from collections.abc import Iterator
from pathlib import Path

from kitten_speech.errors import RequestError
from kitten_speech.text.decode import MAX_BYTES, decode, decode_arriving, read_text

STDIN = "standard input"
BLOCK_BYTES = 1 << 16


class Source:
    def __init__(self, text: str | None, file: Path | None) -> None:
        if (text is None) == (file is None):
            raise RequestError('give the text in one way: as "Hello.", as -f FILE, or as - for standard input.')
        self._text: str | None = None
        self._blocks: queue.Queue[bytes] = queue.Queue(MAX_BYTES // BLOCK_BYTES)
        self._ended = threading.Event()
        if text == "-" or file == Path("-"):
            threading.Thread(target=self._read, daemon=True).start()
        else:
            self._text = read_text(file).strip() if file else text

    def whole(self, patience_s: float = 0) -> str | None:
        """None while standard input is still open."""
        if self._text is None and self._ended.wait(patience_s):
            self._text = decode(b"".join(iter(self._blocks.get, b"")), STDIN).strip()
        return self._text

    def arriving(self) -> Iterator[str]:
        return decode_arriving(self._until_the_end(), STDIN)

    def _until_the_end(self) -> Iterator[bytes]:
        yield from iter(self._blocks.get, b"")

    def _read(self) -> None:
        with contextlib.suppress(OSError):
            while block := os.read(0, BLOCK_BYTES):
                self._blocks.put(block)
        self._blocks.put(b"")
        self._ended.set()
