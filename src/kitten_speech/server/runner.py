"""Supervises one tool's worker: a bounded queue, load on first use, unload when idle, and replacement."""

import logging
import threading
import time
from collections import deque
from typing import Any

from kitten_speech.core.job import Watcher
from kitten_speech.errors import LoadError, SpeechError
from kitten_speech.models.family import ModelConfig
from kitten_speech.models.resolve import stepping_down
from kitten_speech.server.failures import Busy
from kitten_speech.server.jobs import WorkerJob
from kitten_speech.server.metrics import Metrics
from kitten_speech.server.tools import ServedTool
from kitten_speech.system import cores
from kitten_speech.worker.client import WorkerClient, WorkerLost, succeeded
from kitten_speech.worker.protocol import NOTHING_TO_SPEAK, Message

CANCEL_GRACE_S = 5
POLL_S = 0.02  # between checks of the queue and the cancelled jobs, while the worker is silent
log = logging.getLogger(__name__)


class Runner:
    """Any thread may submit jobs. A thread of the runner's own talks to the worker."""

    def __init__(self, tool: ServedTool, queue: int, metrics: Metrics) -> None:
        """`queue` jobs may wait, besides those that the tool's `concurrency` lets run."""
        self.tool = tool
        self._metrics = metrics
        self._concurrency = tool.parsed_options.concurrency
        self._room = queue + self._concurrency
        self._changed = threading.Condition()  # guards the next three
        self._waiting: deque[WorkerJob] = deque()
        self._running: dict[str, WorkerJob] = {}  # by id, the oldest first
        self._unloading = self._closing = False
        # Only the runner's own thread changes these.
        self._candidates = tool.candidates()
        self._worker: WorkerClient | None = None
        self._cancels_softly = False
        self._cancel_deadlines: dict[str, float] = {}
        self._silent_s = 0.0  # spent waiting since the engine last showed that it works
        metrics.watch(tool.id, lambda: self.pending, lambda: self.loaded)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def loaded(self) -> bool:
        return self._worker is not None

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def pending(self) -> int:
        with self._changed:
            return len(self._waiting) + len(self._running)

    def submit(self, job: WorkerJob) -> None:
        with self._changed:
            self._drop_abandoned()
            unfinished = sum(not each.done for each in self._running.values())
            if len(self._waiting) + unfinished >= self._room:
                job.release("worker")
                self._metrics.refused(self.tool.id)
                raise Busy(f"{self.tool.id} has {self._room} requests already. Try again shortly.")
            self._waiting.append(job)
            self._changed.notify()

    def unload(self) -> None:
        """Stop the worker as soon as the jobs under way have ended."""
        with self._changed:
            self._unloading = True
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            for job in [*self._waiting, *self._running.values()]:
                job.cancel()
            self._changed.notify()
        self._thread.join()

    def _serve(self) -> None:
        while not self._closing:
            try:
                if not self._running:
                    self._wait_for_work()
                self._start_jobs()
                if self._running:
                    self._listen()
            except WorkerLost as error:
                log.warning("%s: %s", self.tool.id, error)
                what_happened = str(error).splitlines()[0]  # the rest is the worker's log
                self._replace_worker(f"{what_happened} It will be replaced; send the request again.")
            except Exception as error:  # such as a line that is not JSON. This thread must live
                self._replace_worker(f"the worker failed ({type(error).__name__}). It will be replaced.")
        self._stop_worker()

    def _wait_for_work(self) -> None:
        """Wait for a job. Stop the worker instead if that is asked for, or if it has been idle for too long."""
        with self._changed:
            idle_s = None
            if self.loaded and not self.tool.keep_loaded:
                idle_s = min(self.tool.idle_ttl_s, threading.TIMEOUT_MAX / 2)
            woken = self._changed.wait_for(lambda: self._waiting or self._unloading or self._closing, idle_s)
            unloading, self._unloading = self._unloading, False
        died_idle = self._worker is not None and self._worker.process.poll() is not None  # which costs no request
        if unloading or not woken or died_idle:
            self._stop_worker()

    def _start_jobs(self) -> None:
        while job := self._next_job():
            try:
                worker = self._worker or self._start_worker()
            except LoadError as error:
                job.finish(error)
                self._end(job)
                return
            if job.done:  # its client left during the load
                self._end(job)
                continue
            job.parts_sent = 0
            job.words_so_far = []
            worker.start(job.speech, job.folder, report_audio=True)

    def _next_job(self) -> WorkerJob | None:
        """Move the first waiting job to the running ones, if there is room."""
        with self._changed:
            self._drop_abandoned()
            if not self._waiting or len(self._running) >= self._concurrency or self._unloading:
                return None
            if self._running and any(job.runs_alone for job in (self._waiting[0], *self._running.values())):
                return None
            job = self._waiting.popleft()
            job.started = True
            self._running[job.id] = job
            return job

    def _listen(self) -> None:
        """Handle the worker's next line, if one comes soon. Raises WorkerLost if it has hung."""
        worker = self._worker
        assert worker is not None
        for job in self._running.values():
            for part in job.more_text[job.parts_sent :]:
                worker.send({"op": "text", "id": job.id, "text": part or "", "more": part is not None})
                job.parts_sent += 1
        start = time.monotonic()
        message = worker.poll(POLL_S)
        if not all(job.awaits_text for job in self._running.values()):  # which is not the worker's silence
            self._silent_s += time.monotonic() - start
        if message is not None:
            self._handle(message)
        for job in self._running.values():
            if job.done:
                self._cancel(worker, job)
        now = time.monotonic()
        if any(now > deadline for deadline in self._cancel_deadlines.values()):
            raise worker.lost("was stopped")
        if self._running and self._silent_s > self.tool.generate_timeout_s:
            raise worker.lost(f"was silent for {self.tool.generate_timeout_s:g} s")

    def _handle(self, message: Message) -> None:
        if message.get("exiting"):
            raise WorkerLost(message["error"])
        job_id = message["id"] if self._concurrency > 1 else next(iter(self._running))
        job = self._running[job_id]
        # A worker that runs several jobs refuses and cancels them without its engine, which may be stuck.
        if self._concurrency == 1 or message.get("ok") is not False:
            self._silent_s = 0.0
        if "progress" in message or "audio" in message or "words" in message:
            job.words_so_far += message.get("words", [])
            job.progress = message.get("progress", job.progress)
            job.notify()
            return
        if message.get("code") == NOTHING_TO_SPEAK:
            job.finish_with_silence()
        try:
            job.finish(succeeded(message))
        except SpeechError as error:
            job.finish(error)
        self._end(job)

    def _cancel(self, worker: WorkerClient, job: WorkerJob) -> None:
        if job.id not in self._cancel_deadlines:
            grace_s = CANCEL_GRACE_S if self._cancels_softly else 0
            self._cancel_deadlines[job.id] = time.monotonic() + grace_s
            if self._concurrency > 1:
                worker.cancel_job(job.id)
        if self._concurrency == 1:
            worker.cancel()  # at each poll: a signal sent before the worker has read the job is ignored

    def _start_worker(self) -> WorkerClient:
        """Start it with the fastest options that load. Those then stay, so that a seed repeats."""
        remaining = list(self._candidates)
        while not self._closing:
            with stepping_down(remaining, Watcher()):
                worker = self._start_worker_of(remaining[0])
                self._candidates = remaining[:1]
                return worker
        raise LoadError("the server is stopping.")

    def _start_worker_of(self, model: ModelConfig[Any]) -> WorkerClient:
        tool = self.tool
        policy = cores.wait_policy(model.options.threads)  # for each start: the machine's load changes
        try:
            worker = self._worker = WorkerClient(tool.entry_for(model), tool.cmd, variables=policy)
        except OSError as error:
            raise LoadError(f"cannot start {tool.cmd[0]}: {error.strerror}. Correct the tool's cmd.") from None
        self._metrics.started(self.tool.id)
        try:
            reply = self._load(worker)
        except WorkerLost as error:
            log.warning("%s: %s", self.tool.id, error)
            reply = {"ok": False, "error": "the worker died or hung while loading. See the server's log."}
        if not reply["ok"]:
            self._stop_worker()
            raise LoadError(reply["error"])
        self._silent_s = 0.0
        self._cancels_softly = reply.get("cancel") == "signal"
        return worker

    def _load(self, worker: WorkerClient) -> Message:
        worker.send({"op": "load", "id": "", "dir": ""})
        deadline = time.monotonic() + self.tool.load_timeout_s
        while not self._closing and time.monotonic() < deadline:
            message = worker.poll(POLL_S)
            if message is not None and "progress" not in message:
                return message
        raise worker.lost("was stopped" if self._closing else f"was silent for {self.tool.load_timeout_s:g} s")

    def _replace_worker(self, reason: str) -> None:
        """A lost worker fails the job that it had. If it had several, any may be the cause, so each runs again alone.

        The next worker writes the same bytes again, so even a stream carries on.
        """
        self._stop_worker()
        jobs = list(self._running.values())
        for job in jobs:
            if len(jobs) == 1:
                job.finish(SpeechError(reason))
            job.runs_alone = True
        with self._changed:
            self._running.clear()
            self._cancel_deadlines.clear()
            self._waiting.extendleft(reversed(jobs))
            self._drop_abandoned()

    def _stop_worker(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None

    def _end(self, job: WorkerJob) -> None:
        self._cancel_deadlines.pop(job.id, None)
        self._retire(job)
        with self._changed:
            del self._running[job.id]

    def _drop_abandoned(self) -> None:
        """Retire the waiting jobs that have ended, mostly because their clients left. Needs the lock."""
        for job in [each for each in self._waiting if each.done]:
            self._waiting.remove(job)
            self._retire(job)

    def _retire(self, job: WorkerJob) -> None:
        seconds = time.monotonic() - job.created
        self._metrics.finished(self.tool.id, job.status, seconds)
        log.info("%s %s: %s after %.2f s", self.tool.id, job.id, job.status, seconds)
        job.release("worker")
