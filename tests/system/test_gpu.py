"""After a fault of the GPU, the worker replies and exits, and the server and batch go on with a new process."""

import json
import sys
from types import SimpleNamespace

import pytest
from serving import serving
from support import SHORT, job_folder, run_cli, tool

from kitten_speech.system.gpu import device_lost
from kitten_speech.worker.client import WorkerClient

# Once a process has been asked to say "Fault.", it fails every request.
FAULTY_GPU = """
from kitten_speech.engine.turns import TurnTakingEngine
really_open, faults = TurnTakingEngine.open, []
def open_or_fault(engine, request, cloned, job):
    if faults or request.input == "Fault.":
        faults.append(request)
        raise RuntimeError("CUDA error: an illegal memory access was encountered\\nAdvice on debugging.")
    return really_open(engine, request, cloned, job)
TurnTakingEngine.open = open_or_fault
"""
REASON = "the GPU has faulted (CUDA error: an illegal memory access was encountered)"


@pytest.fixture
def faulty_gpu(small_models, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_GPU)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


def test_only_an_error_that_lasts_counts_as_a_lost_device(monkeypatch):
    def fail():
        raise RuntimeError("CUDA error: misaligned address")

    stream = SimpleNamespace(synchronize=lambda: None)
    cuda = SimpleNamespace(is_initialized=lambda: True, current_stream=lambda: stream)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    assert device_lost(RuntimeError("CUDA out of memory.")) is None
    stream.synchronize = fail
    assert "misaligned address" in str(device_lost(RuntimeError("CUBLAS_STATUS_EXECUTION_FAILED")))


@pytest.mark.parametrize("concurrency", [1, 2])
def test_the_worker_answers_every_open_job_and_exits(faulty_gpu, small_models, tmp_path, concurrency):
    with WorkerClient(tool(small_models, model="piper", concurrency=concurrency)) as worker:
        assert worker.load()["ok"]
        if concurrency > 1:
            worker.start({"input": "Still arr", "more": True}, job_folder(tmp_path, "waiting"))
        worker.start({"input": "Fault."}, job_folder(tmp_path, "fault"))
        for reply in worker.replies(concurrency):
            assert (reply["ok"], reply["type"], REASON in reply["error"]) == (False, "service_unavailable", True)
        assert worker.process.wait(5) == 1


@pytest.mark.slow
def test_the_server_replaces_it(faulty_gpu, small_models, hi):
    with serving("--model", "piper", "--weights", small_models, "--threads", 2) as server:
        assert REASON in server.speak(input="Fault.").json()["error"]["message"]
        assert server.speak().content == hi


@pytest.mark.slow
def test_a_batch_loses_only_the_row_that_faults_again(faulty_gpu, small_models, tmp_path):
    rows = [{"id": "before", **SHORT}, {"id": "fault", "input": "Fault."}, {"id": "after", **SHORT}]
    (tmp_path / "m.jsonl").write_text("\n".join(map(json.dumps, rows)))
    done = run_cli("batch", "m.jsonl", "-o", "out", "--model", "piper", "--weights", small_models, cwd=tmp_path)
    assert f"fault: {REASON}" in done.err and "2 spoken, 0 up to date, 1 failed" in done.err
    assert (tmp_path / "out/before.wav").read_bytes() == (tmp_path / "out/after.wav").read_bytes()
