"""Fills a weights folder. No file has its final name before it has its pinned hash."""

import errno
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from filelock import FileLock, Timeout

from kitten_speech.errors import FetchError
from kitten_speech.job import Watcher
from kitten_speech.models.download import download, part_of, size_of
from kitten_speech.models.entry import RECORD, Entry
from kitten_speech.models.pins import PinnedFile, PinnedRepo, Pins
from kitten_speech.models.record import record


def fetch(root: Path, entry: Entry, pins: Pins | None, extras: Collection[str], watcher: Watcher) -> int:
    """Make every file of a model whole and correct, by `pins` or else its own. Returns how many were downloaded."""
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(root / ".fetch.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            watcher.note(f"Waiting for another fetch into {root}.")
            lock.acquire()
        try:
            if pins is None and entry.unpinned and not (root / entry.name / RECORD).is_file():
                record(root, entry, entry.unpinned, watcher)
            return _fetch_missing(root, pins or entry.pins(root), extras, watcher)
        finally:
            lock.release()
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise FetchError(f"the disk of {root} is full. Free some space and fetch again to resume.") from None
        raise FetchError(f"cannot write to {root}: {error.strerror or error}. Choose another folder.") from None


def _fetch_missing(root: Path, pins: Pins, extras: Collection[str], watcher: Watcher) -> int:
    missing = [(repo, file, path) for repo, file, path in pins.select(root, extras) if file.problem(path, "sha256")]
    if missing and pins.standin:
        raise FetchError(f"{root} is a damaged stand-in, which no hub has. Make it again with `kitten-speech standin`.")
    for _, _, path in missing:
        if path.is_file():
            aside = path.replace(path.with_name(path.name + ".bad"))  # it may be somebody's only copy
            watcher.note(f"{path} is not the pinned file. Kept it as {aside.name}.")
    total = sum(file.bytes for _, file, _ in missing)
    needed, free = total - sum(size_of(part_of(path)) for _, _, path in missing), shutil.disk_usage(root).free
    if needed > free:
        raise FetchError(f"the disk of {root} has {free / 1e6:.0f} MB free, and {needed / 1e6:.0f} MB are needed.")
    done = 0

    def progress(have: int) -> None:
        watcher.progress(done + have, total)

    for repo, file, path in missing:
        _fetch_file(repo, file, path, progress)
        done += file.bytes
    return len(missing)


def _fetch_file(repo: PinnedRepo, file: PinnedFile, path: Path, progress: Callable[[int], None]) -> None:
    part = part_of(path)
    for _ in range(2):  # the damage may be in an old partial file, so a second try starts from nothing
        download(repo, file, part, progress)
        problem = file.problem(part, "sha256")
        if problem is None:
            part.replace(path)
            return
        part.unlink()
    raise FetchError(
        f"{file.path} from {repo.repo} {problem}, in two downloads, and was discarded. "
        "A proxy or mirror may be changing it; check HF_ENDPOINT."
    )
