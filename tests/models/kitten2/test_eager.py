"""lm_decode=eager, in a real worker, against kittenml in another process."""

import json

import numpy as np
import pytest
from support import FIXTURES, SAMPLED, SHORT, read_pcm

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", list(FIXTURES)[::-1])  # not the reference's order: what came before must not matter
def test_eager_equals_kittenml_in_another_process(qualification, eager_worker, tmp_path, name):
    with np.load(qualification / f"out/gate/reference/{name}.npz") as trace:
        expected, steps = trace["joined"], []
    eager_worker.start(FIXTURES[name], tmp_path)
    reply = eager_worker.reply(steps.append)
    assert (reply["ok"], reply["finish_reason"], reply["files"][0]) == (True, "stop", "speech.wav")
    assert len(expected) > 24000 and expected.std() > 1e-3
    assert (tmp_path / "speech.f32").read_bytes() == expected.tobytes()
    assert np.array_equal(read_pcm(tmp_path / "speech.wav"), np.rint(expected.clip(-1, 1) * 32767))
    chunks = json.loads((tmp_path / "speech.chunks.json").read_bytes())["chunks"]
    assert len(chunks) == (2 if name == "F5" else 1)
    assert steps == [{"phase": "speech", "step": n + 1, "of": len(chunks)} for n in range(len(chunks))]


def test_so_does_it_with_a_requests_own_sampling_and_after_it(kittenmls, eager_worker, tmp_path):
    for name, request in (SAMPLED | {"plain": SHORT}).items():
        assert eager_worker.generate(request, tmp_path)["ok"]
        assert (tmp_path / "speech.f32").read_bytes() == kittenmls[name].tobytes(), name
    assert kittenmls["wide"].tobytes() != kittenmls["narrow"].tobytes()
