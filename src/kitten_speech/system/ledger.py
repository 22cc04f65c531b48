"""A command's record of the files that it wrote, by which it tells them from the user's."""

import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from kitten_speech.errors import RequestError, SpeechError
from kitten_speech.system.files import atomic, is_stream, output_file, sha256

FORMAT = 1


@dataclass(frozen=True)
class Written:
    """One version of a file."""

    name: str  # below the ledger's folder
    sha256: str
    origin: Any  # what the command made it from, as JSON


class Ledger:
    """Keeps a line of JSON in `file` for each file written under `folder`. Several processes may add to it at once.

    A line is added before its file gets its name, so a kill never leaves a file of ours unrecorded. Questions are
    answered from the lines that were there at the first one.
    """

    def __init__(self, file: Path, folder: Path) -> None:
        self._file = file
        self.folder = folder
        self._adopted: list[Written] = []

    def paths(self) -> list[Path]:
        return [self.folder / name for name in self._versions]

    def find(self, path: Path) -> Written | None:
        """Return the record of the file at `path`. None if we did not write it, or if it has been changed since."""
        versions = self._versions.get(self._name(path))
        return versions.get(sha256(path)) if versions and path.is_file() else None

    def origin(self, path: Path, digest: str) -> Any:
        """Return what the version of a file that has this hash was made from."""
        return self._versions[self._name(path)][digest].origin

    def check_replaceable(self, path: Path, remedy: str) -> Written | None:
        """Refuse a file whose content is the user's, and return the record of one that is ours."""
        if path.is_dir():
            raise RequestError(f"{path} is a folder. {remedy}")
        if is_stream(path) or not path.exists() or not path.stat().st_size:
            return None
        if written := self.find(path):
            return written
        if self._name(path) in self._versions:
            raise RequestError(f"{path} has been changed since this command wrote it, so it is not replaced. {remedy}")
        raise RequestError(f"{path} exists, and this command has no record of writing it. {remedy}")

    def writing(
        self, path: Path, origin: Any = None, scratch_folder: Path | None = None
    ) -> AbstractContextManager[Path]:
        """Do as `output_file`, and record the file."""

        def record_and_rename(scratch: Path, target: Path) -> None:
            line = _line(Written(self._name(path), sha256(scratch), origin))
            with self._locked() as file:
                file.write(line)
                file.flush()
                scratch.replace(target)

        return output_file(path, scratch_folder, record_and_rename)

    def adopt(self, hashes: Mapping[Path, str], origin: Any = None) -> None:
        """Count as ours the files that have these hashes. `save` stores that."""
        for path, digest in hashes.items():
            written = Written(self._name(path), digest, origin)
            versions = self._versions.setdefault(written.name, {})
            if digest not in versions or origin is not None:
                versions[digest] = written
                self._adopted.append(written)

    def save(self) -> None:
        """Store what was adopted, and drop the lines about files that have gone or that we have replaced."""
        with self._locked() as file:
            file.writelines(map(_line, self._adopted))
            file.flush()
            self._adopted.clear()
            kept: list[Written] = []
            for name, versions in self._read().items():
                path = self.folder / name
                if path.is_file():
                    current = versions.get(sha256(path)) if len(versions) > 1 else None
                    kept += [current] if current else versions.values()
            if kept:
                with atomic(self._file) as scratch:
                    scratch.write_bytes(b"".join(map(_line, kept)))
            else:
                self._file.unlink()

    @cached_property
    def _versions(self) -> dict[str, dict[str, Written]]:
        return self._read()

    def _read(self) -> dict[str, dict[str, Written]]:
        """Return the records by name, and then by hash. A line that a full disk has cut short is skipped."""
        versions: dict[str, dict[str, Written]] = {}
        for line in self._file.read_bytes().splitlines() if self._file.is_file() else []:
            with suppress(ValueError, LookupError, TypeError):
                fields = json.loads(line)
                if fields["format"] != FORMAT:
                    raise SpeechError(f"{self._file} is not of format {FORMAT}. Use the release that wrote it.")
                written = Written(fields["name"], fields["sha256"], fields["origin"])
                versions.setdefault(written.name, {})[written.sha256] = written
        return versions

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        """Open the ledger for appending. It is its own lock, so that the user's folder gets no second hidden file."""
        while True:
            with self._file.open("ab") as file:
                with suppress(OSError):  # some network file systems have no locks
                    fcntl.flock(file, fcntl.LOCK_EX)
                if os.fstat(file.fileno()).st_nlink:  # or else the last holder has replaced it
                    yield file
                    return


def _line(written: Written) -> bytes:
    return json.dumps({"format": FORMAT, **asdict(written)}).encode() + b"\n"
