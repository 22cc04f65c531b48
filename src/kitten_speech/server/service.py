"""What HTTP and MCP share: choosing a model and a voice, and starting jobs."""

import contextlib
import fcntl
import json
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from kitten_speech.errors import LoadError, RequestError, quoted, suggestion
from kitten_speech.models import saved
from kitten_speech.models.voice import check_transcript
from kitten_speech.request import Capabilities, Request
from kitten_speech.server.jobs import Busy, NotFound, WorkerJob
from kitten_speech.server.metrics import Metrics
from kitten_speech.server.runner import Runner
from kitten_speech.server.tools import OPENAI_MODELS, OPENAI_VOICES, Tool
from kitten_speech.worker.cloning import reference

FOLDER_PREFIX = "kitten-speech-jobs-"


class Service:
    def __init__(self, tools: Sequence[Tool], queue: int) -> None:
        """The first tool is the default."""
        _sweep()
        self.folder = Path(tempfile.mkdtemp(prefix=FOLDER_PREFIX))
        self._held = os.open(self.folder, os.O_RDONLY)
        fcntl.flock(self._held, fcntl.LOCK_EX)  # until this process ends, however it ends
        self.metrics = Metrics()
        self.runners = {tool.id: Runner(tool, queue, self.metrics) for tool in tools}
        self.jobs: weakref.WeakValueDictionary[str, WorkerJob] = weakref.WeakValueDictionary()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for runner in self.runners.values():
            runner.close()
        shutil.rmtree(self.folder, ignore_errors=True)
        os.close(self._held)

    def runner(self, model: object) -> Runner:
        if isinstance(model, str) and model in self.runners:
            return self.runners[model]
        if model in (None, "") or str(model).startswith(OPENAI_MODELS):  # they also come with dates
            return next(iter(self.runners.values()))
        hint = suggestion(str(model), self.runners)
        raise NotFound(f"unknown model {quoted(model)}.{hint} Allowed: {', '.join([*self.runners, *OPENAI_MODELS])}.")

    def speak(self, fields: Mapping[str, Any], *, early: bool = False) -> WorkerJob:
        """With `early`, the audio is written as it is made, if the tool can do that."""
        runner = self._qualified(fields.get("model"))
        offered, voice = runner.tool.offered, fields.get("voice")
        voice = voice.get("id", voice) if isinstance(voice, dict) else voice
        request = Request.parse(
            {**fields, "voice": _without_alias(voice, offered) if isinstance(voice, str) else voice}
        )
        offered.check_length(request)
        cloned = saved.cloned_voice(request.voice, offered)
        speech = offered.check(request, cloned=cloned is not None).model_dump()
        speech["stream"] = request.stream or (early and offered.stream)
        if cloned is None:
            return self._submit(runner, speech, {})
        files = {"voice.json": json.dumps({"references": [reference(cloned)]}).encode()}
        return self._submit(runner, speech | {"voice_references": "voice.json"}, files)

    def clone(self, model: object, name: str, clip: bytes, transcript: object) -> WorkerJob:
        runner = self._qualified(model)
        if not runner.tool.offered.cloning:
            raise RequestError(f"{runner.tool.id} does not clone voices. Name a model that does.")
        task = {"name": name, "references": [{"audio": "clip", "text": check_transcript(transcript)}]}
        return self._submit(
            runner, {"input": "", "clone": "clone.json"}, {"clip": clip, "clone.json": json.dumps(task).encode()}
        )

    def models(self) -> list[dict[str, Any]]:
        return [
            {
                "id": runner.tool.id,
                "object": "model",
                "created": 0,
                "owned_by": "kitten-speech",
                "qualified": runner.tool.unqualified() is None,
                "loaded": runner.loaded,
                "voices": [voice["id"] for voice in self.voices(runner.tool.id)],
                "min_speed": runner.tool.offered.speed[0],
                "max_speed": runner.tool.offered.speed[1],
                **{key: getattr(runner.tool.offered, key) for key in _LISTED},
            }
            for runner in self.runners.values()
        ]

    def voices(self, model: object) -> list[dict[str, Any]]:
        offered = self.runner(model).tool.offered
        languages = {**offered.voices, **dict.fromkeys(saved.saved() if offered.cloning else (), "en")}
        return [
            {"id": n, "name": n, "language": each, "cloned": n not in offered.voices} for n, each in languages.items()
        ]

    def _qualified(self, model: object) -> Runner:
        runner = self.runner(model)
        if reason := runner.tool.unqualified():
            raise LoadError(reason)
        return runner

    def _submit(self, runner: Runner, speech: Mapping[str, Any], files: Mapping[str, bytes]) -> WorkerJob:
        job = WorkerJob(self.folder, runner.tool.id, speech, files)
        try:
            runner.submit(job)
        except Busy:
            job.close()
            raise
        self.jobs[job.id] = job
        return job


_LISTED = ("default_voice", "presets", "max_input_chars", "sample_rate", "stream", "cloning", "markup")


def _without_alias(name: str, offered: Capabilities) -> str:
    """A voice of the user's own wins over an alias."""
    own = [*offered.voices, *(saved.saved() if offered.cloning else ())]
    if name.casefold() not in OPENAI_VOICES or name.casefold() in map(str.casefold, own):
        return name
    return next((voice for voice in OPENAI_VOICES[name.casefold()] if voice in offered.voices), offered.default_voice)


def _sweep() -> None:
    """Remove the job folders of servers that were killed. A living server holds a lock on its own."""
    for folder in Path(tempfile.gettempdir()).glob(f"{FOLDER_PREFIX}*"):
        with contextlib.suppress(OSError):
            held = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if time.time() - os.fstat(held).st_mtime > 1:  # not one that is about to be locked
                    shutil.rmtree(folder)
            finally:
                os.close(held)
