"""Supervises one tool's worker: a bounded queue, load on first use, unload when idle, and replacement."""

import logging
import threading
import time
from collections import deque

from kitten_speech.errors import LoadError, SpeechError
from kitten_speech.server.jobs import Busy, WorkerJob
from kitten_speech.server.metrics import Metrics
from kitten_speech.server.tools import Tool
from kitten_speech.worker.client import WorkerClient, WorkerLost, succeeded
from kitten_speech.worker.protocol import Message

CANCEL_GRACE_S = 5
LOOK_S = 0.05
log = logging.getLogger(__name__)


class Runner:
    def __init__(self, tool: Tool, queue: int, metrics: Metrics) -> None:
        self.tool, self._room, self._metrics = tool, queue + 1, metrics
        self._jobs: deque[WorkerJob] = deque()  # the first is under way
        self._changed = threading.Condition()
        self._worker: WorkerClient | None = None
        self._unloading = self._closing = self._soft_cancel = False
        metrics.watch(tool.id, lambda: self.pending, lambda: self.loaded)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def loaded(self) -> bool:
        return self._worker is not None

    @property
    def pending(self) -> int:
        return len(self._jobs)

    def submit(self, job: WorkerJob) -> None:
        with self._changed:
            for left in [each for each in list(self._jobs)[1:] if each.done]:  # their clients have gone
                self._jobs.remove(left)
                self._retire(left)
            if sum(not each.done for each in self._jobs) >= self._room:
                job.release("worker")
                self._metrics.refused(self.tool.id)
                raise Busy(f"{self.tool.id} has {self._room} requests already. Try again shortly.")
            self._jobs.append(job)
            self._changed.notify()

    def unload(self) -> None:
        """As soon as no job is under way."""
        with self._changed:
            self._unloading = True
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            for job in self._jobs:
                job.cancel()
            self._changed.notify()
        self._thread.join()

    def _serve(self) -> None:
        while not self._closing:
            with self._changed:
                idle = self.tool.idle_ttl_s if self.loaded and not self.tool.keep_loaded else None
                wanted = self._changed.wait_for(lambda: self._jobs or self._unloading or self._closing, idle)
                unloading, self._unloading = self._unloading, False
            if unloading or not wanted:
                self._stop()
            elif self._jobs:
                self._run(self._jobs[0])
                with self._changed:
                    self._retire(self._jobs.popleft())
        self._stop()

    def _run(self, job: WorkerJob) -> None:
        if job.done:
            return
        job.started = True
        try:
            worker = self._ready()
            if not job.done:
                worker.start(job.speech, job.folder)
                job.finish(succeeded(self._reply(worker, self.tool.generate_timeout_s, job)))
        except WorkerLost as error:
            log.warning("%s: %s", self.tool.id, error)
            self._stop()
            job.finish(SpeechError(f"{str(error).splitlines()[0]} It will be replaced; send the request again."))
        except SpeechError as error:
            job.finish(error)
        except Exception as error:  # such as a line that is not JSON. This thread must live
            self._stop()
            job.finish(SpeechError(f"the worker failed ({type(error).__name__}). It will be replaced."))

    def _ready(self) -> WorkerClient:
        if self._worker and self._worker.process.poll() is not None:  # it died idle, which costs no request
            self._stop()
        if self._worker is None:
            try:
                self._worker = WorkerClient(self.tool.model_dump(), self.tool.cmd)
            except OSError as error:
                raise LoadError(f"cannot start {self.tool.cmd[0]}: {error.strerror}. Correct the tool's cmd.") from None
            self._metrics.started(self.tool.id)
            self._worker.send({"op": "load", "id": "", "dir": ""})
            try:
                reply = self._reply(self._worker, self.tool.load_timeout_s, None)
            except WorkerLost as error:
                log.warning("%s: %s", self.tool.id, error)
                reply = {"ok": False, "error": "the worker died or hung while loading. See the server's log."}
            if not reply["ok"]:
                self._stop()
                raise LoadError(reply["error"])
            self._soft_cancel = reply.get("cancel") == "signal"
        return self._worker

    def _reply(self, worker: WorkerClient, timeout: float, job: WorkerJob | None) -> Message:
        deadline, cancelling = time.monotonic() + timeout, False
        while (message := worker.poll(LOOK_S)) is None or "progress" in message:
            if job and job.done:
                if not cancelling:
                    deadline, cancelling = time.monotonic() + CANCEL_GRACE_S * self._soft_cancel, True
                worker.cancel()  # at each look: one sent before the worker has read the job is ignored
            elif job and message:
                job.progress, deadline = message["progress"], time.monotonic() + timeout
            if self._closing or time.monotonic() > deadline:
                raise worker.lost("was stopped" if cancelling or self._closing else f"was silent for {timeout:g} s")
        return message

    def _retire(self, job: WorkerJob) -> None:
        seconds = time.monotonic() - job.created
        self._metrics.finished(self.tool.id, job.status, seconds)
        log.info("%s %s: %s after %.2f s", self.tool.id, job.id, job.status, seconds)
        job.release("worker")

    def _stop(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None
