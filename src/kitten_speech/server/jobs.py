"""One request on its way through a worker."""

import secrets
import shutil
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kitten_speech.audio.wav import HEADER_BYTES
from kitten_speech.errors import SpeechError
from kitten_speech.server.tools import ServedTool
from kitten_speech.worker.protocol import Message

POLL_S = 0.01


class JobCancelled(SpeechError):
    pass


class Busy(SpeechError):
    pass


class NotFound(SpeechError):
    pass


class WorkerJob:
    """Its folder goes when both the client and the worker are done with it."""

    def __init__(self, root: Path, tool: ServedTool, speech: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
        """`speech` is the request as the worker takes it, and `files` go into the job's folder under `root`."""
        self.id = f"speech_{secrets.token_hex(8)}"
        self.model, self.sample_rate = tool.id, tool.offered.sample_rate
        self.speech, self.folder = speech, root / self.id
        self.ignored: list[str] = []  # sampling settings that were sent, and that the model does not have
        self.created = time.monotonic()
        self.started = self.done = False
        self.runs_alone = False  # because it was under way when a worker was lost
        self.progress: Message = {}
        self.reply: Message = {}
        self.error: SpeechError | None = None
        self._lock, self._holders = threading.Lock(), {"client", "worker"}
        self.folder.mkdir()
        for name, content in files.items():
            (self.folder / name).write_bytes(content)

    @property
    def cancelled(self) -> bool:
        return isinstance(self.error, JobCancelled)

    @property
    def status(self) -> str:
        if not self.done:
            return "running" if self.started else "queued"
        if self.cancelled:
            return "cancelled"
        return "failed" if self.error else "succeeded"

    def finish(self, outcome: Message | SpeechError) -> None:
        """The first outcome stands."""
        with self._lock:
            if not self.done:
                self.reply, self.error = ({}, outcome) if isinstance(outcome, SpeechError) else (outcome, None)
                self.done = True

    def cancel(self) -> None:
        self.finish(JobCancelled("the request was cancelled."))

    def close(self) -> None:
        """The client's end: it has what it wanted, or has left."""
        self.cancel()
        self.release("client")

    def release(self, holder: str) -> None:
        with self._lock:
            self._holders.discard(holder)
            if not self._holders:
                shutil.rmtree(self.folder, ignore_errors=True)

    def pcm(self, offset: int = 0, limit: int = -1) -> bytes:
        """The samples that the worker has written so far."""
        try:
            with (self.folder / "speech.wav").open("rb") as file:
                file.seek(HEADER_BYTES + offset)
                data = file.read(limit)
        except FileNotFoundError:
            return b""
        return data[: len(data) // 2 * 2]
