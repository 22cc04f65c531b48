import os

import pytest
from support import linked_copy, run_cli

from kitten_speech.cli import diagnosis
from kitten_speech.models.kitten2 import doctor as kitten2_doctor


def test_it_reports_the_machine_and_keeps_secrets(small_models):
    secrets = {"KITTEN_SPEECH_API_KEY": "hush1", "HF_TOKEN": "hush2", "HF_ENDPOINT": "http://me:hush3@localhost"}
    done = run_cli("doctor", "--weights", small_models, env=secrets | {"CUDA_VISIBLE_DEVICES": ""})
    report = dict(line.split("  ", 1) for line in done.out.splitlines() if "  " in line)
    assert {"System", "CPU", "GPU", "Compiler", "Cache"} <= set(report)
    assert "piper" in report["Models"]
    assert "ternary" in report["Decodes"]
    assert "hush" not in done.out


def test_it_says_what_to_do(pocket_standin, tmp_path):
    weights = linked_copy(pocket_standin, tmp_path / "weights")
    next(weights.rglob("tokenizer.json")).unlink()
    (tmp_path / "file").touch()
    done = run_cli(
        "doctor", "--weights", weights, env={"KITTEN_SPEECH_ISA": "z80", "XDG_CACHE_HOME": str(tmp_path / "file")}
    )
    remedies = done.out.partition("To do:")[2]
    assert done.returncode == 1
    for remedy in ("Unset KITTEN_SPEECH_ISA", "fetch --model pocket-tts", "Set XDG_CACHE_HOME"):
        assert remedy in remedies


@pytest.mark.parametrize("usable", [True, False])
def test_a_gpu_is_named_with_its_driver(usable, tmp_path, monkeypatch):
    (smi := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Mock GPU, 580.1, 8192 MiB'\n")
    smi.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(diagnosis, "has_driver", lambda: True)
    for module in (diagnosis, kitten2_doctor, kitten2_doctor.defaults):
        monkeypatch.setattr(module, "has_gpu", lambda: usable)
    found = {each.topic: each for each in diagnosis.findings(None)}
    assert "Mock GPU, 580.1" in found["GPU"].fact
    assert bool(found["GPU"].remedy) != usable
    assert ("graphs" in found["Decodes"].fact) == usable
