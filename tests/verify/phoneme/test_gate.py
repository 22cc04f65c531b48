"""The gates of Piper and Kokoro, with their real weights."""

import dataclasses
import json
import os
import subprocess
import sys

import pytest
from support import PROJECT, load_reply, opened, tool

from kitten_speech.models import catalog
from kitten_speech.verify.catalog import gate_of
from kitten_speech.verify.checks import first_failure
from kitten_speech.verify.qualify import asr, evidence
from kitten_speech.verify.qualify.gate import gate
from kitten_speech.verify.qualify.task import QualifyTask

# The load's own check is cached by then, so only the gate can notice.
FAULTY = """
import runpy, sys
from kitten_speech.models.piper import decoder
decoder.SLOPE = 0.101
runpy.run_module(sys.argv[1], run_name="__main__")
"""


@pytest.mark.slow
def test_pipers_gate_passes_and_catches_a_planted_fault(small_models, whisper, tmp_path, monkeypatch):
    monkeypatch.setattr(asr, "recognizer", lambda url, model: whisper.transcribe)
    model = opened(small_models, model="piper", audio_decode="tuned", device="cpu", threads=2)
    task = QualifyTask(model, tmp_path, tmp_path, {"F2": gate_of(catalog.find("piper")[0]).fixtures["F2"]})
    evidence.record_reference(task, tmp_path / "reference")
    found = gate(task, tmp_path / "reference")
    assert first_failure(found) is None
    assert {"its sentence", "the voice en_US-ljspeech-medium", "windows", "words"} <= {check.name for check in found}
    faulty = dataclasses.replace(task, python=(sys.executable, "-c", FAULTY))
    assert str(first_failure(gate(faulty, tmp_path / "reference"))).startswith("F2 tuned-decoder: its sentence: SNR")


@pytest.mark.thorough
@pytest.mark.alone
@pytest.mark.parametrize("model", ["piper", "kokoro"])
def test_qualify_py_earns_a_marker_for_both_decodes(kokoro_weights, tmp_path, model):
    """The step of unit tests is the same for every model, and other tests run it."""
    out, environment = tmp_path / "out", os.environ | {"PYTEST_ADDOPTS": "-k test_snake"}
    flags = ["--model", model, "--asr-model", "openai/whisper-base"]
    subprocess.run([PROJECT / "qualify.sh", kokoro_weights, sys.prefix, out, *flags], check=True, env=environment)
    entry = json.loads(subprocess.check_output([sys.executable, PROJECT / "qualify.py", "entry", out]))
    assert (entry["options"]["audio_decode"], entry["options"]["text"]) == ("tuned", "clean")
    assert load_reply(entry)["ok"]
    assert load_reply(tool(kokoro_weights, model=model) | {"qualification": entry["qualification"]})["ok"]
