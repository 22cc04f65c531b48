"""Writes the pins of a stand-in."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from kitten_speech.hub.pins import PinnedFile, PinnedRepo, Pins
from kitten_speech.system.files import atomic, sha256


def write_standin_pins(root: Path, folders: Iterable[str], extras: Mapping[str, str] = {}) -> None:
    """Pin every file in these folders. `extras` names the extra of an optional folder, or of a path inside one."""
    repos = []
    for folder in folders:
        files = []
        for path in sorted(path for path in (root / folder).rglob("*") if path.is_file()):
            name = path.relative_to(root / folder).as_posix()
            extra = extras.get(name) or extras.get(folder)
            files.append(PinnedFile(path=name, bytes=path.stat().st_size, sha256=sha256(path), extra=extra))
        repos.append(PinnedRepo(repo=f"standin/{folder}", revision="standin", folder=folder, files=files))
    with atomic(root / "pins.json") as scratch:
        scratch.write_text(Pins(format=1, standin=True, repos=repos).model_dump_json(indent=1, exclude_none=True))
