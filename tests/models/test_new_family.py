"""A family is one folder and one catalog line. This one has its own options, sampling and sample rate."""

import shutil
from pathlib import Path

import grimp
import numpy as np
import pytest
from serving import serving
from support import read_pcm, run_cli

import kitten_speech
from kitten_speech.models.catalog import FAMILIES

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
    models = (ModelInfo("hum", 0, "none", "", Capabilities({"low": "en"}, "low", 16000, sampling=HumSampling)),)
    def describe(self, root, options):
        return self.models[0].published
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


def test_its_stand_in_is_found_by_the_name_of_its_folder(with_hum, tmp_path):
    assert "Hum has no stand-in" in run_cli("standin", "made", "--model", "hum", cwd=tmp_path).err
    (folder := tmp_path / "src/kitten_speech/verify/hum").mkdir()
    (folder / "__init__.py").write_text('STANDIN = "standin:build"')
    (folder / "standin.py").write_text("def build(folder, model, size):\n    (folder / model).write_text(size)")
    assert run_cli("standin", "made", "--model", "hum", cwd=tmp_path).returncode == 0
    assert (tmp_path / "made/hum").read_text() == "tiny"


def test_only_a_familys_own_folders_import_it():
    graph = grimp.build_graph("kitten_speech", cache_dir=None)
    for family in FAMILIES:
        modules = graph.find_descendants(f"kitten_speech.models.{family}")
        importers = {each for module in modules for each in graph.find_modules_that_directly_import(module)}
        own = (f"kitten_speech.models.{family}.", f"kitten_speech.verify.{family}.")
        assert modules and [each for each in importers if not f"{each}.".startswith(own)] == []


@pytest.mark.slow
def test_it_speaks_through_the_server_and_its_worker(with_hum, tmp_path):
    with serving("--model", "hum", "--weights", tmp_path, "--seconds", 2) as server:
        raw, whole = server.speak(level=1), server.speak(level=1, response_format="wav")
    (tmp_path / "whole.wav").write_bytes(whole.content)
    assert raw.headers["x-sample-rate"] == "16000"
    assert read_pcm(tmp_path / "whole.wav", 16000).tobytes() == raw.content == b"\xff\x7f" * 32000
