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

from kitten_speech.capabilities import Capabilities
from kitten_speech.engines import catalog
from kitten_speech.errors import LoadError, RequestError, quoted, suggestion
from kitten_speech.fields import bounds
from kitten_speech.models import saved
from kitten_speech.models.voice import check_transcript
from kitten_speech.request import Request
from kitten_speech.server.instructions import with_instructions
from kitten_speech.server.jobs import Busy, NotFound, WorkerJob
from kitten_speech.server.metrics import Metrics
from kitten_speech.server.runner import Runner
from kitten_speech.server.tools import ServedTool
from kitten_speech.worker.cloning import reference

FOLDER_PREFIX = "kitten-speech-jobs-"
OPENAI_MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts")
OPENAI_VOICES = "alloy ash ballad cedar coral echo fable marin nova onyx sage shimmer verse".split()  # noqa: SIM905
LISTED_CAPABILITIES = ("default_voice", "presets", "max_input_chars", "sample_rate", "stream", "cloning", "markup")


class Service:
    def __init__(self, tools: Sequence[ServedTool], queue: int) -> None:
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
        if isinstance(voice, dict):
            voice = voice.get("id", voice)
        if isinstance(voice, str):
            voice = _resolve_alias(voice, offered)
        request = Request.parse({**fields, "voice": voice})
        if template := runner.tool.parsed_options.instructions:
            request = with_instructions(request, template)
        offered.check_length(len(request.input))
        cloned = saved.cloned_voice(request.voice, offered)
        speech = offered.check(request, cloned=cloned is not None).flat()
        speech["stream"] = request.stream or (early and offered.stream)
        files = {}
        if cloned is not None:
            speech["voice_references"] = "voice.json"
            files["voice.json"] = json.dumps({"references": [reference(cloned)]}).encode()
        job = self._submit(runner, speech, files)
        job.ignored = catalog.ignored_settings(request, offered)
        return job

    def clone(self, model: object, name: str, clip: bytes, transcript: object) -> WorkerJob:
        runner = self._qualified(model)
        if not runner.tool.offered.cloning:
            raise RequestError(f"{runner.tool.id} does not clone voices. Name a model that does.")
        task = {"name": name, "references": [{"audio": "clip", "text": check_transcript(transcript)}]}
        files = {"clip": clip, "clone.json": json.dumps(task).encode()}
        return self._submit(runner, {"input": "", "clone": "clone.json"}, files)

    def models(self) -> list[dict[str, Any]]:
        return [self._describe(runner) for runner in self.runners.values()]

    def voices(self, model: object) -> list[dict[str, Any]]:
        offered = self.runner(model).tool.offered
        return [
            {"id": name, "name": name, "language": offered.voices.get(name, "en"), "cloned": name not in offered.voices}
            for name in saved.all_voices(offered)
        ]

    def _describe(self, runner: Runner) -> dict[str, Any]:
        offered = runner.tool.offered
        return {
            "id": runner.tool.id,
            "object": "model",
            "created": 0,
            "owned_by": "kitten-speech",
            "qualified": runner.tool.why_unqualified() is None,
            "loaded": runner.loaded,
            "voices": saved.all_voices(offered),
            "min_speed": offered.speed[0],
            "max_speed": offered.speed[1],
            "sampling": {name: bounds(field) for name, field in offered.sampling.model_fields.items()},
            **{key: getattr(offered, key) for key in LISTED_CAPABILITIES},
        }

    def _qualified(self, model: object) -> Runner:
        runner = self.runner(model)
        if reason := runner.tool.why_unqualified():
            raise LoadError(reason)
        return runner

    def _submit(self, runner: Runner, speech: Mapping[str, Any], files: Mapping[str, bytes]) -> WorkerJob:
        job = WorkerJob(self.folder, runner.tool, speech, files)
        try:
            runner.submit(job)
        except Busy:
            job.close()
            raise
        self.jobs[job.id] = job
        return job


def _resolve_alias(name: str, offered: Capabilities) -> str:
    """The voice that stands for one of OpenAI's. Any other name stays, and so does a voice of the user's own."""
    alias = name.casefold()
    if alias not in OPENAI_VOICES or alias in map(str.casefold, saved.all_voices(offered)):
        return name
    voice = offered.openai_voices.get(alias, "")
    return voice if voice in offered.voices else offered.default_voice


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
