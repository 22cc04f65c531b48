"""What a qualification is asked to do."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kitten_speech.errors import RequestError
from kitten_speech.models.catalog import KITTEN2
from kitten_speech.options import Options
from kitten_speech.text.markup import has_words
from kitten_speech.worker.client import WorkerClient


def read_fixtures(path: Path | None = None) -> dict[str, dict[str, Any]]:
    path = path or Path(__file__).with_name("fixtures.json")
    try:
        fixtures = dict(json.loads(path.read_bytes()))
        if all(has_words(each["input"]) for each in fixtures.values()):
            return fixtures
    except (ValueError, LookupError, TypeError):
        pass
    raise RequestError(f'{path} must be JSON of the form {{"NAME": {{"input": "Some words."}}}}.')


FIXTURES = read_fixtures()


def language_of(fixture: Mapping[str, Any]) -> str:
    return KITTEN2.voices[fixture["voice"]]


@dataclass(frozen=True)
class Plan:
    root: Path
    out: Path
    options: Options  # with the device and the threads settled
    baselines: Path
    accept_baseline: bool = False
    asr_url: str | None = None
    whisper: str | None = None
    fixtures: Mapping[str, dict[str, Any]] = field(default_factory=lambda: FIXTURES)
    python: tuple[str, ...] = (sys.executable, "-I", "-m")  # runs a module of the code under test

    def tool(self, **changes: Any) -> dict[str, Any]:
        return {"weights": str(self.root), "options": self.options.model_dump(exclude_defaults=True) | changes}

    def worker(self, **changes: Any) -> WorkerClient:
        return WorkerClient(self.tool(**changes), [*self.python, "kitten_speech.worker.main"], timeout=3600)
