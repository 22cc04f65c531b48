"""What all rows of a batch share, and the key that says whether a row's files are still the right ones."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kitten_speech import cores
from kitten_speech.batch.manifest import Row
from kitten_speech.engines.family import Model
from kitten_speech.files import sha256
from kitten_speech.options import Options
from kitten_speech.request import CHOICES
from kitten_speech.subtitles import Kind

MAX_DEFAULT_THREADS = 4
# The keys of version 0.1.0 named these options for every model, with these values where a model had no such option.
_FIRST_KEY_OPTIONS = {
    "lm_decode": "eager",
    "audio_decode": "reference",
    "lm_weights": "packed",
    "decoder": "default",
    "clean_text": False,
}
_FIRST_KEY_FIELDS = {"input", "voice", "preset", "seed", "speed"}


@dataclass(frozen=True)
class Settings:
    weights: Path | None
    options: dict[str, Any]  # with the device and the threads settled
    format: str
    subtitles: Kind | None
    rows_at_once: int = 1  # for each loaded model


def threads_per_worker(options: Options) -> int:
    """The default. Threads can change the last bits, so their number does not follow the number of workers."""
    threads = options.threads or min(cores.machine_cores(), len(cores.allowed_cpus()))
    return min(threads, MAX_DEFAULT_THREADS)


class ResumeKeys:
    def __init__(self, model: Model[Any], settings: Settings) -> None:
        self._settings, self._options = settings, model.options.audio_settings()
        self._pinned = [file.sha256 for repo in model.pins.repos for file in repo.files]
        self._unpinned = []
        if not self._pinned:
            self._unpinned = [sha256(path) for path in sorted(model.root.rglob("*.onnx*")) if path.is_file()]

    def key(self, row: Row) -> str:
        """A hash of the row and its settings. It leaves out the release, so that an upgrade speaks no row again."""
        request = row.request.model_dump(include={"input", *CHOICES}) | row.request.sampling
        return self._hash(row, request, self._options | {"device": self._settings.options["device"]})

    def matches(self, row: Row, stored: object) -> bool:
        """Also accepts a key of version 0.1.0, which knew no sampling and did not say on which device it was made."""
        if stored == self.key(row):
            return True
        request = row.request.model_dump(include=_FIRST_KEY_FIELDS)
        return not row.request.sampling and stored == self._hash(row, request, _FIRST_KEY_OPTIONS | self._options)

    def _hash(self, row: Row, request: dict[str, Any], options: dict[str, Any]) -> str:
        model = json.dumps([options, self._pinned, self._unpinned], sort_keys=True)
        voice = row.cloned.digest if row.cloned else None
        facts = [request, voice, model, self._settings.format, self._settings.subtitles]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
