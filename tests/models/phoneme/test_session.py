import os
import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest

from kitten_speech.core.job import Cancelled, Job
from kitten_speech.models.phoneme.session import RequestState, Session

COUNTER = """<ir_version: 8, opset_import: ["" : 17]>
counter (int64 steps) => (float total) {
    zero = Constant <value_float = 0.0> ()
    total = Loop (steps, , zero) <body = step (int64 index, bool go, float sum) => (bool again, float next) {
        one = Constant <value_float = 1.0> ()
        again = Identity(go)
        next = Add(sum, one)
    }>
}"""


def test_a_cancel_stops_onnxruntime_and_leaves_it_usable(tmp_path):
    onnx.save(onnx.parser.parse_model(COUNTER), tmp_path / "counter.onnx")
    session, job = Session(tmp_path / "counter.onnx", 1), Job()
    threading.Timer(0.1, job.cancel).start()
    with pytest.raises(Cancelled):
        session({"steps": np.array(10**12)}, RequestState(np.random.default_rng(), job))
    assert session({"steps": np.array(3)}, RequestState(np.random.default_rng(), Job())) == {"total": 3}


def test_importing_the_package_switches_onnxruntimes_telemetry_off():
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    code = "import os, kitten_speech; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"1\n"


@pytest.mark.parametrize("policy", ["PASSIVE", "active"])
def test_onnxruntime_spins_only_where_openmp_may(tmp_path, monkeypatch, policy):
    monkeypatch.setenv("OMP_WAIT_POLICY", policy)
    onnx.save(onnx.parser.parse_model(COUNTER), tmp_path / "counter.onnx")
    settings = Session(tmp_path / "counter.onnx", 2)._session.get_session_options()
    assert settings.get_session_config_entry("session.intra_op.allow_spinning") == str(int(policy == "active"))
