"""Downloads pinned files from the Hugging Face hub, or from the mirror that HF_ENDPOINT names.

`hf_hub_download` throws a partial file away when it is interrupted, and names a file before anyone has checked it.
So this uses the hub's client for the address, the token and the connection, and keeps the `.part` file itself.
"""

import errno
import shutil
import time
from collections.abc import Callable, Collection
from pathlib import Path

import httpx2
from filelock import FileLock, Timeout
from huggingface_hub import constants, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from kitten_speech.errors import FetchError
from kitten_speech.models.pins import PinnedFile, PinnedRepo, Pins
from kitten_speech.job import Watcher

ATTEMPTS = 4  # in a row without a new byte
RETRY_PAUSE_S = 0.5
TIMEOUT_S = 30


def fetch(root: Path, pins: Pins, extras: Collection[str] = (), watcher: Watcher | None = None) -> int:
    """Make every pinned file under `root` whole and correct. Returns how many were downloaded."""
    watcher = watcher or Watcher()
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(root / ".fetch.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            watcher.note(f"Waiting for another fetch into {root}.")
            lock.acquire()
        try:
            return _fetch_missing(root, pins, extras, watcher)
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
    needed, free = total - sum(_size(_part(path)) for _, _, path in missing), shutil.disk_usage(root).free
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
    part = _part(path)
    part.parent.mkdir(parents=True, exist_ok=True)
    for _ in range(2):  # the damage may be in an old partial file, so a second try starts from nothing
        _download(repo, file, part, progress)
        problem = file.problem(part, "sha256")
        if problem is None:
            part.replace(path)
            return
        part.unlink()
    raise FetchError(
        f"{file.path} from {repo.repo} {problem}, in two downloads, and was discarded. "
        "A proxy or mirror may be changing it; check HF_ENDPOINT."
    )


def _download(repo: PinnedRepo, file: PinnedFile, part: Path, progress: Callable[[int], None]) -> None:
    if constants.HF_HUB_OFFLINE:
        raise FetchError(f"cannot download {repo.repo} while HF_HUB_OFFLINE is set. Unset it.")
    url = hf_hub_url(repo.repo, file.path, revision=repo.revision)
    part.touch()
    failures, furthest = 0, _size(part)
    while _size(part) < file.bytes:
        try:
            _resume(url, part, file.bytes, progress)
            return
        except httpx2.HTTPStatusError as error:
            status = error.response.status_code
            cause = f"HTTP {status}"
            if status < 500 and status not in (408, 429):
                remedy = "Check the pins and HF_ENDPOINT."
                if status in (401, 403):
                    remedy = "If the repository is gated, accept its terms and set HF_TOKEN; else check your proxy."
                raise FetchError(f"the hub refused {file.path} of {repo.repo} ({cause}). {remedy}") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = str(error) or type(error).__name__
        failures = 0 if _size(part) > furthest else failures + 1
        furthest = max(furthest, _size(part))
        if failures == ATTEMPTS:
            raise FetchError(f"cannot download {url} ({cause}). Check the network and fetch again to resume.")
        time.sleep(RETRY_PAUSE_S * failures)


def _resume(url: str, part: Path, size: int, progress: Callable[[int], None]) -> None:
    have = _size(part)
    # Offsets count the file's own bytes, so it must not be compressed on the way.
    headers = build_hf_headers(library_name="kitten-speech") | {"Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
    with get_session().stream("GET", url, headers=headers, timeout=TIMEOUT_S, follow_redirects=True) as response:
        response.raise_for_status()
        if response.status_code != 206:
            have = 0  # the server ignored the range
        with part.open("ab" if have else "wb") as out:
            for block in response.iter_bytes():
                have += out.write(block)
                if have > size:
                    return  # already wrong, and perhaps endless
                progress(have)


def _part(path: Path) -> Path:
    return path.with_name(path.name + ".part")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
