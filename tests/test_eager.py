import json
import subprocess
import sys

import numpy as np
import pytest
from support import FIXTURES, PROJECT, read_pcm


@pytest.mark.parametrize("names", ["F1 F3", pytest.param("F2 F4 F5", marks=pytest.mark.slow)])
def test_eager_equals_kittenml_in_another_process(standin, eager_worker, tmp_path, names):
    fixtures = {name: FIXTURES[name] for name in names.split()}
    script = [sys.executable, "-I", PROJECT / "tests/kittenml_reference.py", standin, tmp_path]
    subprocess.run(script, input=json.dumps(fixtures), text=True, check=True)
    for name, request in reversed(fixtures.items()):  # what was spoken before must not matter
        expected, steps = np.fromfile(tmp_path / name, "f4"), []
        eager_worker.start(request, tmp_path)
        reply = eager_worker.reply(steps.append)
        assert (reply["ok"], reply["finish_reason"], reply["files"][0]) == (True, "stop", "speech.wav")
        assert len(expected) > 24000 and expected.std() > 1e-3
        assert (tmp_path / "speech.f32").read_bytes() == expected.tobytes(), name
        assert np.array_equal(read_pcm(tmp_path / "speech.wav"), np.rint(expected.clip(-1, 1) * 32767)), name
        chunks = json.loads((tmp_path / "speech.chunks.json").read_bytes())["chunks"]
        assert len(chunks) == (2 if name == "F5" else 1)
        assert steps == [{"phase": "speech", "step": n + 1, "of": len(chunks)} for n in range(len(chunks))]
