"""Files derived from the weights, kept on disk. Any of them can be deleted at any time.

An entry is named FORMAT-SLOT.KEY.CHECKSUM, so one rename publishes it whole, and damage shows without a second file.
"""

import contextlib
import os
import re
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import platformdirs
import xxhash

FORMAT = 2  # of every entry: the kernel's layouts, and the arithmetic behind a cached result
ABANDONED_S = 3600
ENTRY_NAME = re.compile(r"((?P<format>\d+)-)?[0-9a-f]{32}\.[0-9a-f]{32}\.[0-9a-f]{16}")  # format 1 had no number


def folder() -> Path:
    return platformdirs.user_cache_path("kitten-speech") / "derived"


def fingerprint(path: Path) -> str:
    """Changes when the file does. Pins say what a file should be, but a load checks only its size."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


@contextlib.contextmanager
def cached(slot: str, sources: Sequence[str], write: Callable[[Path], None]) -> Iterator[Path]:
    """Yield a file that `write` made from `sources`, now or earlier. Open or map it before the block ends.

    A slot keeps its newest entry only. Where the cache cannot be written, the file is a temporary one.
    """
    prefix = f"{FORMAT}-{_digest(slot)}"
    key = _digest("\0".join(sources))
    with contextlib.ExitStack() as stack:
        try:
            path = _find(f"{prefix}.{key}.*") or _fill(prefix, key, write)
        except OSError:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "entry"
            write(path)
        yield path


def _digest(text: str) -> str:
    return xxhash.xxh3_128_hexdigest(os.fsencode(text))


def _checksum(path: Path) -> str:
    digest = xxhash.xxh3_64()
    block = bytearray(1 << 18)
    with path.open("rb", buffering=0) as file:
        while count := file.readinto(block):
            digest.update(memoryview(block)[:count])
    return digest.hexdigest()


def _find(pattern: str) -> Path | None:
    for path in folder().glob(pattern):
        if path.suffix == f".{_checksum(path)}":
            return path
        path.unlink(missing_ok=True)
    return None


def _fill(prefix: str, key: str, write: Callable[[Path], None]) -> Path:
    folder().mkdir(parents=True, exist_ok=True)
    scratch = folder() / f"tmp.{secrets.token_hex(8)}"
    try:
        scratch.touch()
        write(scratch)
        path = scratch.replace(folder() / f"{prefix}.{key}.{_checksum(scratch)}")
    finally:
        scratch.unlink(missing_ok=True)
    for other in folder().iterdir():
        with contextlib.suppress(OSError):
            stale = other.name.startswith(prefix) and key not in other.name
            abandoned = other.name.startswith("tmp.") and time.time() - other.stat().st_mtime > ABANDONED_S
            if stale or abandoned or _is_of_older_format(other.name):
                other.unlink()
    return path


def _is_of_older_format(name: str) -> bool:
    entry = ENTRY_NAME.fullmatch(name)
    return entry is not None and int(entry["format"] or 1) < FORMAT
