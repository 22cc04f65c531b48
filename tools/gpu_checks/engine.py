"""The whole engine on a pretend CUDA device. These are the project's tests, which need its whole environment."""

import importlib.util
import subprocess
import sys
from pathlib import Path

from gpu_checks.findings import Findings, Setup

PROJECT = Path(__file__).resolve().parents[2]
TESTS = "tests/models/kitten2/cuda/test_pretend_device.py"


def check(setup: Setup, findings: Findings) -> None:
    if missing := [name for name in ("pytest", "kittenml") if importlib.util.find_spec(name) is None]:
        findings.note("skipped", f"it needs {' and '.join(missing)}, which setup.sh installs")
        return
    status = subprocess.run([sys.executable, "-m", "pytest", "-q", "--slow", TESTS], cwd=PROJECT).returncode
    findings.expect(status == 0, "speech, streaming, cloning and the gate run on the pretend CUDA device")
