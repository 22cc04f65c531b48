"""One request on its way through a worker."""

import asyncio
import contextlib
import json
import secrets
import shutil
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from kitten_speech.audio.wav import HEADER_BYTES, SAMPLE_BYTES, wav, whole_samples
from kitten_speech.errors import SpeechError
from kitten_speech.server.failures import JobCancelled
from kitten_speech.server.orders import Order
from kitten_speech.server.tools import ServedTool
from kitten_speech.worker.protocol import WORDS, Message

SILENCE_S = 0.2  # the answer to a text with nothing to speak


class WorkerJob:
    """A request and its folder, which is removed when both the client and the worker are done with it."""

    def __init__(self, root: Path, tool: ServedTool, order: Order) -> None:
        self.id = f"speech_{secrets.token_hex(8)}"
        self.model = tool.id
        self.sample_rate = tool.offered.sample_rate
        self.speech = order.speech
        self.output = order.output
        self.ignored = order.ignored
        self.folder = root / self.id
        self.audio_path = self.folder / "speech.wav"
        self.created = time.monotonic()
        self.started = self.done = False
        self.runs_alone = False  # because it was under way when a worker was lost
        self.more_text: list[str | None] = []  # for a job whose text is still arriving. None ends it
        self.parts_sent = 0  # of those, to the worker
        self.progress: Message = {}
        self.words_so_far: list[Message] = []  # of a stream. A worker that starts it again reports them again
        self.reply: Message = {}
        self.error: SpeechError | None = None
        self._lock = threading.Lock()
        self._holders = {"client", "worker"}
        self._waiters: set[Callable[[], object]] = set()
        self.folder.mkdir()
        try:
            for name, content in order.files.items():
                (self.folder / name).write_bytes(content)
        except OSError:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise

    @property
    def cancelled(self) -> bool:
        return isinstance(self.error, JobCancelled)

    @property
    def awaits_text(self) -> bool:
        has_ended = bool(self.more_text) and self.more_text[-1] is None
        return self.speech.get("more") is True and not has_ended

    @property
    def status(self) -> str:
        if not self.done:
            return "running" if self.started else "queued"
        if self.cancelled:
            return "cancelled"
        return "failed" if self.error else "succeeded"

    async def wait(self, enough: Callable[[], object] = lambda: False) -> None:
        """Wait until the job has ended, or `enough` holds. That is asked again whenever the worker reports."""
        changed = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
        self._waiters.add(wake)
        try:
            while not self.done and not enough():
                await changed.wait()
                changed.clear()
        finally:
            self._waiters.discard(wake)

    def notify(self) -> None:
        """Wake whoever waits. Any thread may call this."""
        for wake in list(self._waiters):
            with contextlib.suppress(RuntimeError):  # its loop has closed
                wake()

    def finish(self, outcome: Message | SpeechError) -> None:
        """End the job with the worker's reply or an error. The first outcome stands."""
        with self._lock:
            if self.done:
                return
            if isinstance(outcome, SpeechError):
                self.error = outcome
            else:
                self.reply = outcome
            self.done = True
        self.notify()

    def finish_with_silence(self) -> None:
        """Answer a text with nothing to speak. A voice agent would give up the rest of its reply over an error."""
        silence = np.zeros(round(SILENCE_S * self.sample_rate), np.float32)
        try:
            self.audio_path.write_bytes(wav(silence, self.sample_rate))
        except OSError as error:
            self.finish(SpeechError(f"cannot write the job's files: {error.strerror}."))
        self.finish({"ok": True, "finish_reason": "stop", "segments": "1"})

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

    @property
    def wants_words(self) -> bool:
        return self.speech.get("word_timestamps") is True

    def words(self) -> list[Message]:
        """The words that the worker has timed so far: all of them, once the job is done."""
        if not self.done or WORDS not in self.reply.get("files", ()):
            return self.words_so_far
        try:
            return list(json.loads((self.folder / WORDS).read_bytes())["words"])
        except FileNotFoundError:
            raise SpeechError("the job's files were removed from the disk. Send the request again.") from None

    def pcm_bytes(self) -> int:
        """The size of the samples that the worker has written so far."""
        try:
            size = max(self.audio_path.stat().st_size - HEADER_BYTES, 0)
        except FileNotFoundError:
            return 0
        return size - size % SAMPLE_BYTES

    def duration(self) -> float:
        """The length of those samples, in seconds."""
        return self.pcm_bytes() / SAMPLE_BYTES / self.sample_rate

    def pcm(self, offset: int, limit: int) -> bytes:
        """Read up to `limit` bytes of those samples."""
        try:
            with self.audio_path.open("rb") as file:
                file.seek(HEADER_BYTES + offset)
                data = file.read(limit)
        except FileNotFoundError:
            if self.done and not self.error:
                raise SpeechError("the job's audio was removed from the disk. Send the request again.") from None
            return b""
        return whole_samples(data)
