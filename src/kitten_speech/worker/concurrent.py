"""The worker's loop when `concurrency` is above 1: it takes commands while it works, and its lines carry job ids."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from kitten_speech.core.job import Cancelled, Job
from kitten_speech.errors import DeviceLost, RequestError, quoted
from kitten_speech.models.loaded import LoadedModel
from kitten_speech.worker import commands, lifecycle
from kitten_speech.worker.live_text import LiveText
from kitten_speech.worker.protocol import Channel, Message, failure

MAX_OPEN_JOBS = 256  # running or waiting
MAX_ID_CHARS = 256
LAST_REPLIES_S = 0.5  # for the other jobs to fail by themselves, and so remove their files


@dataclass
class _OpenJob:
    command: Message
    job: Job
    text: LiveText  # ended from the start, unless the request says that more follows
    is_live: bool
    started: bool = False


class ConcurrentWorker:
    def __init__(self, channel: Channel, loaded: LoadedModel) -> None:
        self._channel = channel
        self._loaded = loaded
        self._threads = ThreadPoolExecutor(loaded.options.concurrency)
        self._jobs: dict[str, _OpenJob] = {}
        self._lock = threading.Lock()  # for `_jobs` and `started`

    def serve(self) -> None:
        """Answer commands until `exit` or the end of the input, and then finish the jobs that were accepted."""
        signal.signal(signal.SIGUSR1, lambda number, frame: self._cancel_all())
        for command in self._channel.commands():
            try:
                self._handle(command)
            except RequestError as error:
                self._channel.send(failure(error))  # without an id, so that it ends no job
        for open_job in list(self._jobs.values()):
            open_job.text.end()
        self._threads.shutdown()

    def _handle(self, command: Message) -> None:
        op = command.get("op")
        job_id = command.get("id")
        if op not in ("generate", "text", "cancel"):
            raise RequestError(f"op {quoted(op)} is not possible now. Allowed: generate, text, cancel, exit.")
        if not isinstance(job_id, str) or not 0 < len(job_id) <= MAX_ID_CHARS:
            raise RequestError(f"{op} needs an id of 1 to {MAX_ID_CHARS} characters, not {quoted(job_id)}.")
        open_job = self._jobs.get(job_id)
        if op == "generate":
            if open_job:
                raise RequestError(f"the job {quoted(job_id)} is still open. Give each job an id of its own.")
            self._accept(job_id, command)
        elif open_job is None:
            return  # the job has just ended, and its reply is on the way
        elif op == "cancel":
            self._cancel(job_id, open_job)
        else:
            open_job.text.add(command.get("text", ""))
            if command.get("more") is not True:
                open_job.text.end()

    def _accept(self, job_id: str, command: Message) -> None:
        try:
            speech = commands.speech_of(command)
            if len(self._jobs) >= MAX_OPEN_JOBS:
                raise RequestError(f"the worker has {MAX_OPEN_JOBS} jobs already. Wait for one to end.")
        except RequestError as error:
            self._send(job_id, failure(error))
            return
        job = Job(lambda done, total: self._send(job_id, commands.progress(done, total)))
        text = LiveText(self._loaded.capabilities, job)
        open_job = _OpenJob(command, job, text, is_live=speech.get("more") is True)
        if open_job.is_live:
            open_job.text.add(speech.get("input", ""))
        else:
            open_job.text.end()
        with self._lock:
            self._jobs[job_id] = open_job
        self._threads.submit(self._run, job_id, open_job)

    def _cancel(self, job_id: str, open_job: _OpenJob) -> None:
        """A job that runs replies by itself. One that still waits for a thread is answered here, at once."""
        open_job.job.cancel()
        with self._lock:
            if open_job.started:
                return
            del self._jobs[job_id]
        self._send(job_id, failure(Cancelled()))

    def _cancel_all(self) -> None:
        for open_job in list(self._jobs.values()):  # no lock, which the interrupted code may hold
            open_job.job.cancel()

    def _run(self, job_id: str, open_job: _OpenJob) -> None:
        with self._lock:
            if self._jobs.get(job_id) is not open_job:
                return
            open_job.started = True
        live = open_job.text if open_job.is_live else None
        lost = None
        try:
            open_job.job.check()
            reply = commands.generate(self._loaded, open_job.command, open_job.job, partial(self._send, job_id), live)
        except DeviceLost as error:
            reply = failure(error)
            lost = error
        except (Exception, Cancelled) as error:
            reply = failure(open_job.text.error or error)
        with self._lock:
            del self._jobs[job_id]  # before the reply, after which the id may be used again
        self._send(job_id, reply)
        if lost:
            self._leave(lost)

    def _leave(self, error: DeviceLost) -> NoReturn:
        """Answer the jobs that are still open, and exit."""
        time.sleep(LAST_REPLIES_S)
        with self._lock:
            for job_id in self._jobs:
                self._send(job_id, failure(error))
            lifecycle.leave(str(error))

    def _send(self, job_id: str, message: Message) -> None:
        self._channel.send({"id": job_id, **message})
