"""Fetches another revision of a model than the pinned one, into a subfolder of its own, and makes the folder use it."""

import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from kitten_speech.core.job import Watcher
from kitten_speech.errors import FetchError, RequestError, quoted
from kitten_speech.hub.fetch import fetch_pinned, writing_to
from kitten_speech.hub.model_info import RECORD, ListFiles, ModelInfo
from kitten_speech.hub.pins import PinnedFile, PinnedRepo, Pins
from kitten_speech.hub.record import GIT_HASH, UNKNOWN, NotOnTheHub, add_file, ask_the_hub, write_record
from kitten_speech.system.files import atomic

DEFAULT = "default"  # stands for the pinned revision


def fetch_revision(
    root: Path, info: ModelInfo, usual: Pins, revision: str, extras: Collection[str], watcher: Watcher
) -> int:
    """Fetch a commit, branch or tag in the place of the one that `usual` pins. Returns the number of downloads.

    The folder changes over only when all files are whole, and keeps those of the revision before.
    """
    pinned = next((repo for repo in usual.repos if repo.folder == info.name), None)
    if info.list_files is None or pinned is None or usual.standin:
        raise RequestError(f"there is no other revision of this {info.name} to fetch. Leave --revision out.")
    in_use = root / info.name / RECORD
    commit = pinned.revision if revision in (DEFAULT, pinned.revision) else _commit_of(pinned, revision)
    if commit == pinned.revision:
        count = fetch_pinned(root, usual, watcher, extras)
        with writing_to(root, watcher):
            in_use.unlink(missing_ok=True)
        return count

    record = root / info.name / commit / RECORD
    with writing_to(root, watcher):
        if not record.is_file():
            repo = _pin_files(pinned, commit, record.parent, info.list_files, watcher)
            write_record(record, [repo if each is pinned else each for each in usual.repos])
            watcher.note(f"The project has no hashes for this revision. Recorded them in {record}.")
    count = fetch_pinned(root, Pins.read(record), watcher, extras)
    with writing_to(root, watcher), atomic(in_use) as scratch:
        shutil.copyfile(record, scratch)
    return count


def _commit_of(pinned: PinnedRepo, revision: str) -> str:
    if GIT_HASH.fullmatch(revision):
        return revision
    if not re.fullmatch(r"\w[\w./-]*", revision):
        raise RequestError(f"{quoted(revision)} is not a revision. Allowed: a commit, a branch, a tag or {DEFAULT}.")
    repo = pinned.model_copy(update={"revision": revision})
    ask_the_hub(repo, PinnedFile(path="config.json", bytes=0, sha256=UNKNOWN), "Check the revision and the network.")
    if not GIT_HASH.fullmatch(repo.revision):
        raise FetchError(f"the hub does not say which commit {revision} is. Give the commit's 40 digits.")
    return repo.revision


def _pin_files(pinned: PinnedRepo, commit: str, folder: Path, list_files: ListFiles, watcher: Watcher) -> PinnedRepo:
    """Pin the files that the revision's own config names, and those of `pinned` that it still has."""
    repo = PinnedRepo(repo=pinned.repo, revision=commit, folder=pinned.folder, subfolder=commit, files=[])
    downloads: dict[str, Path] = {}

    def download(name: str) -> Path:
        if name not in downloads:
            downloads[name] = add_file(repo, folder, name, watcher)
        return downloads[name]

    try:
        for name in list_files(lambda name: download(name).read_bytes()):
            download(name)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = type(error).__name__
        raise FetchError(f"revision {commit} of {repo.repo} is not in a layout that we can read ({cause}).") from None
    for file in pinned.files:
        with suppress(NotOnTheHub):
            if file.extra is None:
                download(file.path)
            elif file.path not in downloads:
                _pin_extra(repo, file)
    return repo


def _pin_extra(repo: PinnedRepo, usual: PinnedFile) -> None:
    """Pin an optional file by the hub's word. Adding it later would change the record, to which a marker is bound."""
    file = usual.model_copy(update={"sha256": UNKNOWN})
    ask_the_hub(repo, file, "Fetch again.")
    if file.sha256 != UNKNOWN:
        repo.files.append(file)
