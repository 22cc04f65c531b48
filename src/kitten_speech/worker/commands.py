"""What `load` and `generate` do."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
from pydantic import BaseModel, Field, ValidationError

from kitten_speech.engines.base import Engine
from kitten_speech.engines.load import open_model
from kitten_speech.errors import LoadError, RequestError, explain, quoted
from kitten_speech.job import Job
from kitten_speech.models.store import require_files
from kitten_speech.options import Options
from kitten_speech.pipeline import Utterance
from kitten_speech.request import Request
from kitten_speech.worker import cloning
from kitten_speech.worker.marker import Marker, Scope
from kitten_speech.worker.output import write_files, write_speech
from kitten_speech.worker.protocol import Message


class Tool(BaseModel):
    """The keys of a config entry that matter to the worker."""

    weights: str = Field(min_length=1)
    qualification: str | None = None
    options: dict[str, Any] | None = None


class Worker:
    def __init__(self, tool: str | None, send: Callable[[Message], None]) -> None:
        self._tool, self._send = tool, send
        self._engine: Engine | None = None
        self._job = Job()

    def cancel(self) -> None:
        """A signal that comes between two jobs reaches the finished one, and so does nothing."""
        self._job.cancel()

    def run(self, command: Message) -> Message:
        if command.get("op") == "load":
            return self._load()
        if command.get("op") == "generate":
            return self._generate(command)
        raise RequestError(f"unknown op {quoted(command.get('op'))}. Allowed: load, generate, exit.")

    def _load(self) -> Message:
        if self._engine is not None:
            raise RequestError("the model is loaded already. Allowed: generate, exit.")
        if not self._tool:
            raise LoadError("LOCALROUTER_TOOL is not set. It must hold the tool's config entry as JSON.")
        try:
            tool = Tool.model_validate_json(self._tool)
        except ValidationError as error:
            raise LoadError(f"LOCALROUTER_TOOL is not a tool's config entry: {explain(error)}") from None
        root, options = Path(tool.weights), Options.parse(tool.options or {})
        try:
            model = open_model(root, options)
        except RequestError as error:  # an unknown model is the config's fault, not a client's
            raise LoadError(str(error)) from None
        if tool.qualification:
            marker = Marker.read(Path(tool.qualification))
            marker.admit(Scope.of(options, model.device(), model.pins))
            if model.pins.standin:  # its files have the published sizes, so only their hashes tell them apart
                require_files(root, model.pins, options.model_copy(update={"verify": "sha256"}))
        self._engine = model.load()
        resident = psutil.Process().memory_info().rss + self._engine.gpu_bytes()
        return {"ok": True, "resident": resident, "cancel": "signal"}

    def _generate(self, command: Message) -> Message:
        start = time.perf_counter()
        job = self._job = Job(on_chunk=self._progress)
        if self._engine is None:
            raise LoadError("the model is not loaded. Send load first.")
        folder, speech, engine = _job_folder(command), _speech(command), self._engine
        if speech.get("clone"):
            write_files(folder, {"voice.json": cloning.clone(engine, folder, speech["clone"], job)})
            return {"ok": True, "files": ["voice.json"], "seed": 0, "ms": _since(start)}
        request = Request.parse(speech)
        engine.capabilities.check_length(request)
        if speech.get("references") and not engine.options.references:
            raise RequestError("this tool does not take references. Use a voice, or set the option references.")
        named = speech.get("references") or speech.get("voice_references")
        utterance = Utterance(engine, request, job, cloning.read_voice(folder, named) if named else None)
        files = write_speech(utterance, folder, job, keep_float=engine.options.keep_float)
        starts = [str(segment.start) for segment in utterance.segments if segment.samples]
        return {
            "ok": True,
            "files": files,
            "seed": request.seed,
            "ms": _since(start),
            "finish_reason": utterance.finish_reason,
            "segments": f"{len(starts)};{','.join(starts[1:])}".rstrip(";"),
            "gpu_bytes": engine.gpu_bytes(),
            "stage_ms": {stage: round(seconds * 1000) for stage, seconds in job.timings.items()},
        }

    def _progress(self, done: int, total: int) -> None:
        self._send({"progress": {"phase": "speech", "step": done, "of": total}})


def _job_folder(command: Message) -> Path:
    folder = command.get("dir")
    if not isinstance(folder, str) or not os.path.isdir(folder):  # noqa: PTH112 (Path("") would be this folder)
        raise RequestError(f"dir must name the job's folder, and {quoted(folder)} is none.")
    return Path(folder)


def _speech(command: Message) -> Message:
    request = command.get("request")
    speech = request.get("speech") if isinstance(request, dict) else None
    if not isinstance(speech, dict):
        raise RequestError("request.speech must be an object with an input.")
    return speech


def _since(start: float) -> int:
    return round((time.perf_counter() - start) * 1000)
