"""Writing files so that nobody sees half of one."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def scratch_beside(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(6)}.tmp")


@contextmanager
def atomic(path: Path, scratch_folder: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path, by default beside `path`, that replaces it on success and vanishes on failure."""
    scratch = scratch_beside(scratch_folder / path.name if scratch_folder else path)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
