"""What `load` and `generate` do."""

import json
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil
from pydantic import BaseModel, Field, ValidationError

from kitten_speech.audio.wav import wav
from kitten_speech.engines.base import Engine
from kitten_speech.engines.load import open_model
from kitten_speech.errors import LoadError, RequestError, SpeechError, explain, quoted
from kitten_speech.files import atomic
from kitten_speech.job import Job
from kitten_speech.models.store import require_files
from kitten_speech.options import Options
from kitten_speech.pipeline import Utterance
from kitten_speech.request import Request
from kitten_speech.worker.marker import Marker, Scope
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
        self._options = Options()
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
        self._engine, self._options = model.load(), options
        resident = psutil.Process().memory_info().rss + self._engine.gpu_bytes()
        return {"ok": True, "resident": resident, "cancel": "signal"}

    def _generate(self, command: Message) -> Message:
        start = time.perf_counter()
        job = self._job = Job(on_chunk=self._progress)
        if self._engine is None:
            raise LoadError("the model is not loaded. Send load first.")
        folder = _job_folder(command)
        utterance = Utterance(self._engine, _request(command), job)
        speech = utterance.collect()
        files = {"speech.wav": wav(speech.samples, speech.sample_rate)}
        if self._options.keep_float:
            chunks = [{"text": c.text, "tokens": c.tokens, "samples": len(c.samples)} for c in utterance.chunks]
            files["speech.f32"] = speech.samples.astype("<f4").tobytes()
            files["speech.chunks.json"] = json.dumps({"format": 1, "chunks": chunks}).encode()
        job.check()
        _write(folder, files)
        offsets = ",".join(map(str, speech.segments[1:]))
        return {
            "ok": True,
            "files": list(files),
            "seed": speech.seed,
            "ms": round((time.perf_counter() - start) * 1000),
            "finish_reason": speech.finish_reason,
            "segments": f"{len(speech.segments)};{offsets}".rstrip(";"),
            "stage_ms": {stage: round(seconds * 1000) for stage, seconds in speech.timings.items()},
        }

    def _progress(self, done: int, total: int) -> None:
        self._send({"progress": {"phase": "speech", "step": done, "of": total}})


def _job_folder(command: Message) -> Path:
    folder = command.get("dir")
    if not isinstance(folder, str) or not os.path.isdir(folder):  # noqa: PTH112 (Path("") would be this folder)
        raise RequestError(f"dir must name the job's folder, and {quoted(folder)} is none.")
    return Path(folder)


def _request(command: Message) -> Request:
    request = command.get("request")
    speech = request.get("speech") if isinstance(request, dict) else None
    if not isinstance(speech, dict):
        raise RequestError("request.speech must be an object with an input.")
    for key in ("references", "voice_references", "clone"):
        if speech.get(key):
            raise RequestError(f"{key} is not supported: this tool speaks in its built-in voices only.")
    return Request.parse(speech)


def _write(folder: Path, files: dict[str, bytes]) -> None:
    """Nothing appears until all are written, and the first appears last."""
    try:
        with ExitStack() as stack:
            for name, content in files.items():
                stack.enter_context(atomic(folder / name)).write_bytes(content)
    except OSError as error:
        raise SpeechError(f"cannot write to the job's folder {folder}: {error.strerror}.") from None
