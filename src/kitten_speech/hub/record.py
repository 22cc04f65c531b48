"""The first fetch of files that the project has no hashes for: what arrives is recorded, and checked from then on."""

import json
import re
from pathlib import Path

import httpx2
from huggingface_hub import get_hf_file_metadata, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError
from pydantic import ValidationError

from kitten_speech.core.job import Watcher
from kitten_speech.errors import FetchError
from kitten_speech.hub.download import copy_from_hub_cache, download, part_of
from kitten_speech.hub.model_info import Unpinned
from kitten_speech.hub.pins import PinnedFile, PinnedRepo, Pins
from kitten_speech.system.files import atomic, sha256

UNKNOWN = "0" * 64


def record(path: Path, shipped: Pins, source: Unpinned, watcher: Watcher) -> None:
    """Write the pins file `path`, in the model's folder, with the `shipped` pins and those of `source`.

    Downloads stay partial files until it exists, so that a fetch which is cut short mixes no revisions.
    """
    folder = path.parent
    repos = [_download(each, folder, watcher) for each in (source, *source.other_revisions)]
    with atomic(path) as scratch:
        pins = Pins(format=1, repos=[*shipped.repos, *repos])
        scratch.write_text(pins.model_dump_json(indent=1, exclude_none=True))
    count = sum(len(repo.files) for repo in repos)
    watcher.note(f"The project has no hashes for {count} of these files. Recorded them in {path}.")


def _download(source: Unpinned, folder: Path, watcher: Watcher) -> PinnedRepo:
    repo = PinnedRepo(repo=source.repo, revision=source.revision, folder=folder.name, files=[])
    first, *_ = [_add(repo, folder, name, watcher) for name in source.paths]
    try:
        for key in source.named_by:
            _add(repo, folder, json.loads(first.read_bytes())[key], watcher)
    except (ValueError, KeyError, TypeError, ValidationError):
        raise FetchError(f"{first} does not name the model's files. Delete it and fetch again.") from None
    return repo


def _add(repo: PinnedRepo, folder: Path, name: str, watcher: Watcher) -> Path:
    """Pin one file, and return where its bytes are. One that the user has put in place is taken as it is."""
    file = PinnedFile(path=name, bytes=0, sha256=UNKNOWN)
    path = folder / file.path
    if not path.is_file():
        _ask_the_hub(repo, file, path)
        path = part_of(path)
        if file.sha256 == UNKNOWN:
            path.unlink(missing_ok=True)  # nothing could show that a resumed file is whole
        if not copy_from_hub_cache(repo, file, path):
            download(repo, file, path, lambda have: watcher.progress(have, file.bytes))
    found = PinnedFile(path=name, bytes=path.stat().st_size, sha256=sha256(path))
    if file.sha256 not in (UNKNOWN, found.sha256) or file.bytes not in (0, found.bytes):
        path.unlink()
        raise FetchError(f"{name} of {repo.repo} is not what the hub announced, and was discarded. Fetch again.")
    repo.files.append(found)
    return path


def _ask_the_hub(repo: PinnedRepo, file: PinnedFile, path: Path) -> None:
    """Fill in the repository's commit, and the file's size and, for a large file, its sha256."""
    try:
        remote = get_hf_file_metadata(hf_hub_url(repo.repo, file.path, revision=repo.revision), retry_on_errors=True)
    except (httpx2.HTTPError, OSError, ValueError) as error:
        cause = f"HTTP {error.response.status_code}" if isinstance(error, HfHubHTTPError) else error
        raise FetchError(
            f"cannot get {file.path} of {repo.repo} ({cause}). Fetch again, or copy it to {path}."
        ) from None
    if not remote.size:
        raise FetchError(f"the hub gives no size for {file.path} of {repo.repo}. Check HF_ENDPOINT.")
    repo.revision = remote.commit_hash or repo.revision
    file.bytes = remote.size
    if remote.etag and re.fullmatch("[0-9a-f]{64}", remote.etag):
        file.sha256 = remote.etag
