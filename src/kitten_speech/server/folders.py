"""The temporary folder that holds a server's jobs."""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from pathlib import Path

PREFIX = "kitten-speech-jobs-"


class JobFolders:
    def __init__(self) -> None:
        _sweep()
        self._root, self._held = _new_root()

    def root(self) -> Path:
        """Return the folder, made anew if a cleaner of temporary files has removed it. Raises OSError if that fails."""
        if not self._root_exists():
            root, held = _new_root()  # under a new name, since another user may have taken the old one
            os.close(self._held)
            self._root = root
            self._held = held
        return self._root

    def close(self) -> None:
        if self._root_exists():
            shutil.rmtree(self._root, ignore_errors=True)
        os.close(self._held)

    def _root_exists(self) -> bool:
        try:
            return os.path.samestat(self._root.lstat(), os.fstat(self._held))
        except OSError:
            return False


def _new_root() -> tuple[Path, int]:
    """Make the folder. The descriptor that comes with it holds a lock until this process ends, however it ends."""
    Path(tempfile.gettempdir()).mkdir(parents=True, exist_ok=True)
    root = Path(tempfile.mkdtemp(prefix=PREFIX))
    held = os.open(root, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    return root, held


def _sweep() -> None:
    """Remove the folders of servers that were killed."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError):
            held = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if time.time() - os.fstat(held).st_mtime > 1:  # not one that is about to be locked
                    shutil.rmtree(folder)
            finally:
                os.close(held)
