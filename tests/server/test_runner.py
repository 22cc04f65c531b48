"""The runner, with a worker that speaks the protocol and misbehaves on request."""

import subprocess
import sys
import tempfile
import time

import anyio
import pytest
from support import wait_for

from kitten_speech.server.service import Service
from kitten_speech.server.tools import ServedTool

WORKER = """
import json, os, sys, threading
def send(**message):
    print(json.dumps(message), flush=True)
for line in sys.stdin:
    command = json.loads(line)
    if command["op"] == "load":
        send(ok=True, cancel="signal")
    elif command["op"] == "cancel":
        send(id=command["id"], ok=False, type="cancelled", error="cancelled")
    elif command["request"]["speech"]["input"] == "crash":
        os._exit(1)
    elif command["request"]["speech"]["input"] != "hang":
        threading.Timer(0.2, send, kwargs={"id": command["id"], "ok": True}).start()
"""


@pytest.fixture
def service(tmp_path):
    options = {"model": "piper", "concurrency": 4}
    tool = ServedTool(
        id="a", weights=str(tmp_path), cmd=[sys.executable, "-c", WORKER], options=options, generate_timeout_s=1
    )
    with Service([tool], 4) as service:
        yield service


def test_a_request_that_crashes_the_worker_fails_alone(service):
    jobs = [service.speak({"input": text}) for text in ("one", "two", "crash", "four")]
    wait_for(lambda: all(job.done for job in jobs))
    assert [job.status for job in jobs] == ["succeeded", "succeeded", "failed", "succeeded"]


def test_a_reply_with_word_times_may_go_on_while_the_server_stops(service):
    service.accepting = False
    anyio.run(service.fetch_aligner_for, {"input": "The next sentence.", "word_timestamps": True})


def test_a_download_of_the_aligner_does_not_keep_the_process_alive(tmp_path):
    script = f"""
import threading, anyio
from kitten_speech.server import service, tools
service.aligner_files.fetch_if_missing = lambda watcher: print("started", flush=True) or threading.Event().wait()
async def give_up(served):
    with anyio.move_on_after(0.2):
        await served.fetch_aligner_for({{"input": "Hi.", "word_timestamps": True}})
with service.Service([tools.ServedTool(id="a", weights="{tmp_path}")], 1) as served:
    anyio.run(give_up, served)
"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60) == b"started\n"


def test_a_stuck_engine_is_replaced_even_if_every_client_leaves_first(service):
    jobs = []
    while service.metrics.text().count(b'starts_total{model="a"} 2') == 0:
        assert len(jobs) < 20
        jobs.append(job := service.speak({"input": "hang"}))
        time.sleep(0.3)
        job.cancel()


def test_a_worker_with_more_threads_than_cores_is_told_not_to_spin(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    command = [sys.executable, "-c", f"import os; assert os.environ['OMP_WAIT_POLICY'] == 'passive'\n{WORKER}"]
    tool = ServedTool(id="a", weights=str(tmp_path), cmd=command, options={"model": "piper", "threads": 1000})
    with Service([tool], 4) as service:
        job = service.speak({"input": "one"})
        wait_for(lambda: job.done)
    assert job.status == "succeeded"


def test_health_names_a_folder_that_cannot_be_written_and_a_runner_that_has_ended(service, monkeypatch):
    assert service.problem() is None
    with monkeypatch.context() as patch:
        service._folders.root().rmdir()
        patch.setattr(tempfile, "tempdir", "/dev/null/tmp")
        assert "temporary folder" in service.problem()
    assert service.problem() is None
    service.runner("a").close()
    assert "supervises a has ended" in service.problem()
