"""The protocol, line by line, against a real worker on the stand-in."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support import (
    ENDLESS,
    FAST,
    HOLDING_WORKER,
    SHORT,
    WORKER,
    gone,
    linked_copy,
    read_pcm,
    replace,
    start_worker,
    tool,
    wait_for,
)

from kitten_speech.verify.kitten2.standin.build import write_pins
from kitten_speech.verify.qualify.memory import peak_rss
from kitten_speech.worker.client import WorkerClient
from kitten_speech.worker.protocol import MAX_LINE_BYTES


def test_the_load_reply(ternary_worker):
    assert ternary_worker.loaded["cancel"] == "signal"
    assert type(ternary_worker.loaded["resident"]) is int
    bare_interpreter = 2 * 10**7
    assert bare_interpreter < ternary_worker.loaded["resident"] <= peak_rss(ternary_worker.process.pid)


def test_a_job_as_the_daemon_sends_it(ternary_worker, tmp_path, short_wav):
    speech = '"input":"Hi.","voice":"","preset":"","speed":1e0,"seed":1,"stream":false,"references":"","clone":"","x":1'
    ternary_worker.send(f'{{"op":"generate","id":"a","dir":"{tmp_path}","request":{{"speech":{{{speech}}}}}}}'.encode())
    assert ternary_worker.receive() == {"progress": {"phase": "speech", "step": 1, "of": 1}}
    reply = ternary_worker.receive()
    assert (reply["ok"], reply["files"], reply["seed"], reply["finish_reason"]) == (True, ["speech.wav"], 1, "stop")
    assert type(reply["ms"]) is int
    assert [path.name for path in tmp_path.iterdir()] == ["speech.wav"]
    assert (tmp_path / "speech.wav").read_bytes() == short_wav
    assert read_pcm(tmp_path / "speech.wav").any()


@pytest.mark.parametrize("seed", [0, 2**64 - 1])
def test_any_u64_is_a_seed(ternary_worker, tmp_path, short_wav, seed):
    assert ternary_worker.generate(SHORT | {"seed": seed, "voice": "bRUNO"}, tmp_path)["seed"] == seed
    assert (tmp_path / "speech.wav").read_bytes() != short_wav


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"speed": 1.5}, "Allowed: 1 only"),
        ({"speed": float("nan")}, "speed"),
        ({"instructions": "Whisper."}, "instructions"),
        ({"stream": True}, "does not offer a stream"),
        ({"voice": "Brunno"}, "Did you mean Bruno?"),
        ({"preset": "wild"}, "Allowed: stable, expressive"),
        ({"input": ""}, "empty"),
        ({"input": " \n"}, "empty"),
        ({"input": "a" * 4097}, "1 to 4096"),
        ({"input": "... ?!"}, "nothing to speak"),
        ({"input": "[joyful]"}, "nothing to speak"),
        ({"input": "a\ud800"}, "Unicode"),
        ({"input": 5}, "input"),
        ({"input": None}, "input"),
        ({"seed": -1}, "seed"),
        ({"seed": 2**64}, "seed"),
        ({"seed": 1.5}, "seed"),
        ({"temperature": 0}, "0.01 to 2"),
        ({"temperature": float("nan")}, "temperature"),
        ({"top_k": 1.5}, "0 to 6561"),
        ({"top_p": "0.5"}, "0.01 to 1"),
        ({"min_p": True}, "0 to 1"),
        ({"repetition_penalty": 2.1}, "1 to 2"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(ternary_worker, tmp_path, change, message):
    reply = ternary_worker.generate(SHORT | change, tmp_path)
    assert (reply["ok"], reply["type"]) == (False, "invalid_request_error")
    assert message in reply["error"]
    assert list(tmp_path.iterdir()) == []


BAD_LINES = {
    "blank": b"",
    "not JSON": b"hello",
    "not UTF-8": b'{"op":"\xff"}',
    "not an object": b"[1]",
    "deep": b"[" * 100_000,
    "unknown op": b'{"op":["dance"]}',
    "cancel, which needs concurrency": b'{"op":"cancel","id":"a"}',
    "second load": b'{"op":"load"}',
    "no folder": b'{"op":"generate","dir":"","request":{"speech":{"input":"Hi."}}}',
    "no request": b'{"op":"generate","dir":".","request":null}',
    "oversized": b'{"op":"exit"}' + b" " * (3 * MAX_LINE_BYTES),
}


def test_each_bad_line_gets_one_error_and_the_worker_lives(ternary_worker, tmp_path, short_wav):
    for name, line in BAD_LINES.items():
        ternary_worker.send(line)
        reply = ternary_worker.receive()
        assert (reply["ok"], reply["type"]) == (False, "invalid_request_error"), name
    assert ternary_worker.generate(SHORT, tmp_path)["ok"]
    assert (tmp_path / "speech.wav").read_bytes() == short_wav


def test_generate_before_load_then_exit(standin, tmp_path):
    with WorkerClient(tool(standin), WORKER) as worker:
        assert worker.generate(SHORT, tmp_path)["type"] == "service_unavailable"
        worker.send({"op": "exit", "id": "", "dir": ""})
        assert worker.process.wait(60) == 0


def test_nothing_else_reaches_stdout():
    code = """
import ctypes, os
from kitten_speech.worker import loop, main
def noisy(self, command):
    print("from Python"); os.system("echo from a child")
    libc = ctypes.CDLL(None); libc.puts(b"from C"); libc.fflush(None)
    self._channel.send({"ok": True})
loop.Worker.handle = noisy
main.main()
"""
    done = subprocess.run([sys.executable, "-c", code], input=b"{}\n", capture_output=True, check=True)
    assert done.stdout == b'{"ok":true}\n'
    assert done.stderr.splitlines() == [b"from Python", b"from a child", b"from C"]


@pytest.mark.alone
@pytest.mark.parametrize(
    ("mode", "text", "delay"),
    [
        ("ternary_worker", "On March 3, 2026 it cost $12.50. " * 120, 0.3),  # in the normalizer
        pytest.param("eager_worker", "la " * 120, 1.5, marks=pytest.mark.slow),  # in kittenml's language model
        ("ternary_worker", "la " * 120, 0.3),  # in ours
        ("ternary_worker", "Hi there.", 0.25),  # in the tuned decoder
        pytest.param("eager_worker", "Hi.", 1.5, marks=pytest.mark.slow),  # in kittenml's
    ],
    ids=["normalizer", "eager", "ternary", "tuned", "reference"],
)
def test_a_cancel_is_answered_within_a_second(request, tmp_path, mode, text, delay):
    worker = request.getfixturevalue(mode)
    for share in (1, 1 / 3, 1 / 9):  # a fast machine may have ended the job by then
        (tmp_path / "speech.wav").unlink(missing_ok=True)
        worker.start({"input": text, "seed": 1}, tmp_path)
        time.sleep(share * delay)
        worker.cancel()
        sent = time.monotonic()
        reply = worker.reply()
        assert time.monotonic() - sent < 1
        if not reply["ok"]:
            break
    assert (reply["ok"], reply["type"]) == (False, "cancelled")
    assert list(tmp_path.iterdir()) == []


def test_neither_earlier_cancels_nor_a_late_signal_touch_the_next_job(ternary_worker, tmp_path, short_wav):
    ternary_worker.cancel()
    assert ternary_worker.generate(SHORT, tmp_path)["ok"]
    assert (tmp_path / "speech.wav").read_bytes() == short_wav


@pytest.mark.thorough
def test_a_chunk_cut_by_its_budget_says_length(standin, tmp_path):
    # The stand-in wants four audio tokens per text token, and each of these characters is three text tokens.
    root = linked_copy(standin, tmp_path / "root")
    config = json.loads((root / "kitten-tts-2/config.json").read_bytes())
    config["generation"] |= {"chunk_chars": 30, "chunk_min_chars": 0}
    replace(root / "kitten-tts-2/config.json", json.dumps(config).encode())
    write_pins(root)
    with start_worker(root, **FAST, keep_float=True, warm_voices=[]) as worker:
        reply = worker.generate({"input": "Hi. " + "猫" * 29 + ".", "voice": "Chinese", "seed": 1}, tmp_path)
    chunks = json.loads((tmp_path / "speech.chunks.json").read_bytes())["chunks"]
    assert (reply["finish_reason"], len(chunks[1]["tokens"])) == ("length", 200)
    count, offset = map(int, reply["segments"].split(";"))
    assert count == 2
    assert not read_pcm(tmp_path / "speech.wav")[offset - 3840 : offset].any()  # the pause


def test_the_worker_ends_with_its_daemon_even_mid_job(small_models, tmp_path):
    daemon = f"""
import os, pathlib, time
from kitten_speech.verify.qualify.memory import peak_rss
from kitten_speech.worker.client import WorkerClient
worker = WorkerClient({tool(small_models, model="piper", text="clean")!r}, {HOLDING_WORKER!r})
assert worker.load()["ok"]
worker.start({ENDLESS!r}, pathlib.Path({str(tmp_path)!r}))
assert "progress" in worker.receive()
print(worker.process.pid, flush=True)
time.sleep(100)
"""
    with subprocess.Popen([sys.executable, "-c", daemon], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        os.kill(parent.pid, signal.SIGKILL)

    wait_for(lambda: gone(worker))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.parametrize("options", [FAST, {"lm_decode": "eager"}], ids=["our encoders", "kittenml's"])
def test_a_cancel_is_answered_within_a_second_while_a_voice_is_first_prepared(standin, tmp_path, options):
    """The worker is new, so kittenml's encoders are still importing their libraries."""
    with start_worker(standin, **options, warm_voices=[]) as worker:
        for _ in range(3):
            worker.start(SHORT | {"voice": "Victoria"}, tmp_path)
            time.sleep(0.4)
            worker.cancel()
            sent = time.monotonic()
            assert worker.receive()["type"] == "cancelled"
            assert time.monotonic() - sent < 1
