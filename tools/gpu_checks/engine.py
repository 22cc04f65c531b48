"""The whole engine, which needs the project's environment. Without a GPU, its tests run on a pretend CUDA device."""

import importlib.util
import subprocess
import sys
from pathlib import Path

from gpu_checks.findings import Findings, Setup

PROJECT = Path(__file__).resolve().parents[2]
TESTS = "tests/models/kitten2/cuda/test_pretend_device.py"


def check(setup: Setup, findings: Findings) -> None:
    needed = ("kittenml", "pydantic", "greenlet") if setup.on_gpu else ("kittenml", "pytest")
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        findings.note("skipped", f"it needs {' and '.join(missing)}, which setup.sh installs")
    elif setup.on_gpu:
        from gpu_checks.speaking import check_speaking

        check_speaking(setup, findings)
    else:
        status = subprocess.run([sys.executable, "-m", "pytest", "-q", "--slow", TESTS], cwd=PROJECT).returncode
        findings.expect(status == 0, "speech, streaming, cloning and the gate run on the pretend CUDA device")
