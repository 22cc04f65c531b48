"""A family is one folder and one catalog line. This one has its own options, sampling and sample rate."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from serving import serving
from support import read_pcm, run_cli

import kitten_speech

FAMILY = """
from typing import Annotated
import numpy as np
from pydantic import Field
from kitten_speech.audio.join import Seams
from kitten_speech.core.capabilities import Capabilities
from kitten_speech.engine.base import Audio
from kitten_speech.models.family import Family
from kitten_speech.engine.turns import TurnTakingEngine
from kitten_speech.core.fields import Flag
from kitten_speech.hub.model_info import ModelInfo
from kitten_speech.core.options import Options
from kitten_speech.core.request import Sampling

class HumOptions(Options):
    seconds: Annotated[int, Flag("say", "serve")] = 1

class HumSampling(Sampling):
    level: float | None = Field(None, ge=0, le=1, description="How loud.")

class HumEngine(TurnTakingEngine):
    seams = Seams(0)
    def begin(self, request, cloned, job):
        return lambda passage: iter([Audio(passage, np.full(16000 * self.seconds, request.sampling["level"], "f4"))])

class Hum(Family):
    title, options_type = "Hum", HumOptions
    entries = (ModelInfo("hum", 0, "none", "", Capabilities({"low": "en"}, "low", 16000, sampling=HumSampling)),)
    def describe(self, root, options):
        return self.entries[0].published
    def load(self, model):
        engine = HumEngine()
        engine.seconds = model.options.seconds
        return engine

FAMILY = Hum()
"""


@pytest.fixture
def with_hum(tmp_path, monkeypatch):
    """Makes new processes import a copy of the package that has the family."""
    package = Path(shutil.copytree(Path(kitten_speech.__file__).parent, tmp_path / "src/kitten_speech"))
    (package / "models/hum").mkdir()
    (package / "models/hum/family.py").write_text(FAMILY)
    catalog = package / "models/catalog.py"
    catalog.write_text(catalog.read_text().replace('    "piper",\n', '    "piper",\n    "hum",\n'))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "src"))


def test_it_speaks_through_the_command(with_hum, tmp_path):
    run_cli("say", "Hi.", "--model", "hum", "--seconds", 2, "--level", 0.5, cwd=tmp_path)
    assert np.array_equal(read_pcm(tmp_path / "speech.wav", 16000), np.full(32000, 16384))


@pytest.mark.slow
def test_it_speaks_through_the_server_and_its_worker(with_hum, tmp_path):
    with serving("--model", "hum", "--weights", tmp_path, "--seconds", 2) as server:
        raw, whole = server.speak(level=1), server.speak(level=1, response_format="wav")
    (tmp_path / "whole.wav").write_bytes(whole.content)
    assert raw.headers["x-sample-rate"] == "16000"
    assert read_pcm(tmp_path / "whole.wav", 16000).tobytes() == raw.content == b"\xff\x7f" * 32000
