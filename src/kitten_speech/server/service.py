"""What all the server's protocols share: choosing a model, starting jobs, and ending them when the server stops."""

import asyncio
import json
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, Self

from kitten_speech.core.fields import bounds
from kitten_speech.core.job import Watcher
from kitten_speech.errors import FetchError, LoadError, RequestError, SpeechError, quoted, suggestion
from kitten_speech.models.aligner import files as aligner_files
from kitten_speech.server.failures import Busy, NotFound, Stopping
from kitten_speech.server.folders import JobFolders
from kitten_speech.server.jobs import WorkerJob
from kitten_speech.server.metrics import Metrics
from kitten_speech.server.orders import Order, Output, read_order
from kitten_speech.server.runner import Runner
from kitten_speech.server.tools import ServedTool
from kitten_speech.voices import saved
from kitten_speech.voices.voice import check_transcript

OPENAI_MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts")
LISTED_CAPABILITIES = (
    "default_voice",
    "presets",
    "max_input_chars",
    "sample_rate",
    "stream",
    "cloning",
    "markup",
    "instructions",
    "word_times",
)


class Service:
    """The served models, each with its runner, and the jobs and replies under way."""

    def __init__(self, tools: Sequence[ServedTool], queue: int) -> None:
        """The first tool is the default."""
        self.metrics = Metrics()
        self.runners = {tool.id: Runner(tool, queue, self.metrics) for tool in tools}
        self.jobs: weakref.WeakValueDictionary[str, WorkerJob] = weakref.WeakValueDictionary()
        self.accepting = True  # False once the server has been told to stop. What has begun may still finish
        self._stopped = False
        self._folders = JobFolders()
        self._aligner_download: Future[None] | None = None  # shared by the requests that wait for it
        self._replies: dict[object, Callable[[], object]] = {}  # those under way, and how to end each

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for runner in self.runners.values():
            runner.close()
        self._folders.close()

    def runner(self, model: object) -> Runner:
        if isinstance(model, str) and model in self.runners:
            return self.runners[model]
        if model in (None, "") or str(model).startswith(OPENAI_MODELS):  # they also come with dates
            return next(iter(self.runners.values()))
        hint = suggestion(str(model), self.runners)
        raise NotFound(f"unknown model {quoted(model)}.{hint} Allowed: {', '.join([*self.runners, *OPENAI_MODELS])}.")

    def speak(self, fields: Mapping[str, Any], *, early: bool = False) -> WorkerJob:
        """Start a job. With `early`, its audio is written as it is made, if the tool can do that."""
        runner = self.usable_runner(fields.get("model"))
        return self.submit(runner, read_order(runner.tool, fields, early=early))

    async def fetch_aligner_for(self, fields: Mapping[str, Any]) -> None:
        """Fetch the aligner if this request needs it, since a worker uses no network. Call it before `speak`."""
        if fields.get("word_timestamps") is not True:
            return
        model = fields.get("model")
        # Not `usable_runner`, which would refuse the later sentences of a reply while the server stops.
        if self.runner(model).tool.offered.word_times or aligner_files.is_on_disk():
            return
        read_order(self.usable_runner(model).tool, fields, early=False)  # so that a refused request costs no download
        if self._aligner_download is None or self._aligner_download.done():
            self._aligner_download = _in_daemon_thread(lambda: aligner_files.fetch_if_missing(Watcher()))
        try:
            await asyncio.wrap_future(self._aligner_download)
        except FetchError as error:
            raise LoadError(f"word times need the aligner, which cannot be fetched: {error}") from None

    def cloning_runner(self, model: object) -> Runner:
        runner = self.usable_runner(model)
        if not runner.tool.offered.cloning:
            raise RequestError(f"{runner.tool.id} does not clone voices. Name a model that does.")
        return runner

    def clone(self, runner: Runner, name: str, clip: bytes, transcript: object) -> WorkerJob:
        words = check_transcript(transcript, needed=runner.tool.offered.needs_transcript)
        task = {"name": name, "references": [{"audio": "clip", "text": words}]}
        files = {"clip": clip, "clone.json": json.dumps(task).encode()}
        unused = Output("wav", runner.tool.offered.sample_rate)
        return self.submit(runner, Order({"input": "", "clone": "clone.json"}, unused, files))

    def usable_runner(self, model: object) -> Runner:
        """Find the runner for a new request. Raises if the server is stopping, or the model is not qualified."""
        if not self.accepting:
            raise Stopping
        runner = self.runner(model)
        if reason := runner.tool.why_unqualified():
            raise LoadError(reason)
        return runner

    def submit(self, runner: Runner, order: Order) -> WorkerJob:
        if self._stopped:
            raise Stopping
        try:
            job = WorkerJob(self._folders.root(), runner.tool, order)
        except OSError as error:
            raise SpeechError(_no_folder(error)) from None
        try:
            runner.submit(job)
        except Busy:
            job.close()
            raise
        self.jobs[job.id] = job
        return job

    @contextmanager
    def replying(self, on_stop: Callable[[], object] = lambda: None) -> Iterator[None]:
        """A server that is stopping waits a while for this block. Then it fails all jobs, and calls `on_stop`."""
        key = object()
        self._replies[key] = on_stop
        try:
            yield
        finally:
            del self._replies[key]

    @property
    def busy(self) -> bool:
        return bool(self._replies) or any(not job.done for job in list(self.jobs.values()))

    def stop(self) -> None:
        self.accepting = False
        self._stopped = True
        for job in list(self.jobs.values()):
            job.finish(Stopping())
        for on_stop in list(self._replies.values()):
            on_stop()

    def problem(self) -> str | None:
        """Why no request could succeed now, or None."""
        if not self.accepting:
            return str(Stopping())
        for runner in self.runners.values():
            if not runner.alive:
                return f"the thread that supervises {runner.tool.id} has ended. Restart the server."
        try:
            with tempfile.TemporaryFile(dir=self._folders.root(), buffering=0) as probe:
                probe.write(b"?")
        except OSError as error:
            return _no_folder(error)
        return None

    def models(self) -> list[dict[str, Any]]:
        return [self._describe(runner) for runner in self.runners.values()]

    def voices(self, model: object, *, with_cloned: bool = True) -> list[dict[str, Any]]:
        offered = self.runner(model).tool.offered
        return [
            {
                "id": name,
                "name": name,
                "language": offered.voices.get(name, offered.cloned_language),
                "cloned": name not in offered.voices,
            }
            for name in (saved.all_voices(offered) if with_cloned else offered.voices)
        ]

    def _describe(self, runner: Runner) -> dict[str, Any]:
        offered = runner.tool.offered
        may_serve = runner.tool.why_unqualified() is None
        return {
            "id": runner.tool.id,
            "object": "model",
            "created": 0,
            "owned_by": "kitten-speech",
            "qualified": may_serve,
            "gate_passed": may_serve and bool(runner.tool.qualification),
            "loaded": runner.loaded,
            "voices": saved.all_voices(offered),
            "min_speed": offered.speed[0],
            "max_speed": offered.speed[1],
            "sampling": {name: bounds(field) for name, field in offered.sampling.model_fields.items()},
            **{key: getattr(offered, key) for key in LISTED_CAPABILITIES},
        }


def _in_daemon_thread(work: Callable[[], None]) -> Future[None]:
    """Start work that nobody can cancel. A pool's thread would keep the process alive after SIGTERM."""
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            work()
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(None)

    threading.Thread(target=run, daemon=True).start()
    return future


def _no_folder(error: OSError) -> str:
    return f"cannot write to the temporary folder: {error.strerror}."
