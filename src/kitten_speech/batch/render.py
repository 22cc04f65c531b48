"""One row to its files. The same code runs in this process, in a pool and on a Ray actor."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from kitten_speech.audio.encode import audio_file
from kitten_speech.batch.manifest import Row
from kitten_speech.engines.base import Engine
from kitten_speech.errors import SpeechError
from kitten_speech.files import sha256
from kitten_speech.job import Job
from kitten_speech.local import LocalModel
from kitten_speech.pipeline import Utterance
from kitten_speech.subtitles import Kind, write_subtitles

Result = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    weights: Path | None
    options: dict[str, Any]
    identity: str  # of the weights and of the options that shape the audio
    format: str
    subtitles: Kind | None

    def key(self, row: Row) -> str:
        """Changes when the row's files would."""
        request = row.request.model_dump(include={"input", "voice", "preset", "seed", "speed"})
        facts = [request, row.cloned and row.cloned.digest, self.identity, self.format, self.subtitles]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


class Renderer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def engine(self) -> Engine:
        return LocalModel(self._settings.weights, self._settings.options).load()

    def render(self, row: Row, folder: Path, on_chunk: Callable[[int, int], None] = lambda done, total: None) -> Result:
        """A row's failure is its result. A model that does not load raises, since no row could succeed."""
        engine, path = self.engine, folder / f"{row.id}.{self._settings.format}"
        try:
            utterance = Utterance(engine, row.request, Job(on_chunk), row.cloned)
            path.parent.mkdir(parents=True, exist_ok=True)
            with audio_file(path, utterance.sample_rate) as encoder:
                for piece in utterance:
                    encoder.write(piece)
            paths = [path]
            if self._settings.subtitles:
                paths.append(write_subtitles(path, self._settings.subtitles, utterance.segments, utterance.sample_rate))
        except Exception as error:
            return {"error": str(error) if isinstance(error, SpeechError) else f"{type(error).__name__}: {error}"}
        files = {each.relative_to(folder).as_posix(): sha256(each) for each in paths}
        return {"files": files, "duration_s": round(utterance.duration, 3), "finish_reason": utterance.finish_reason}
