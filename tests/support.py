"""Helpers that several test files share."""

import io
import os
import shutil
import subprocess
import sys
import time
import wave
from pathlib import Path

import av
import numpy as np
import psutil
import pytest

from kitten_speech.engines.load import open_model
from kitten_speech.options import Options
from kitten_speech.qualify.plan import read_fixtures
from kitten_speech.worker.client import WorkerClient

PROJECT = Path(__file__).resolve().parent.parent
FIXTURES = read_fixtures()
WORKER = [sys.executable, "-I", str(PROJECT / "kitten_worker.py")]
THREADS = 2
FAST = {"lm_decode": "ternary", "audio_decode": "tuned"}
CLI = Path(sys.executable).with_name("kitten-speech")
CLIP_TEXT = (
    "The old lighthouse keeper climbed the stairs every evening, and watched the ships go slowly past the rocks."
)
SHORT = {"input": "Hi.", "seed": 1}


def tool(root, **options):
    pins = {} if "model" in options else {"pins": str(root / "pins.json")}
    options = pins | {"device": "cpu", "threads": THREADS} | options
    return {"id": "test", "kind": "speech", "weights": str(root), "options": options, "a_future_key": [1]}


def start_worker(root, **options):
    worker = WorkerClient(tool(root, **options), WORKER, timeout=300)
    worker.loaded = worker.load()
    assert worker.loaded["ok"], worker.loaded
    return worker


def load_reply(entry):
    with WorkerClient(entry, WORKER) as worker:
        return worker.load()


def load_engine(root, **options):
    return open_model(root, Options.parse(tool(root, **options)["options"])).load()


def linked_copy(root, target):
    """A copy that costs no space. Replace its files; never write into them."""
    return Path(shutil.copytree(root, target, copy_function=os.link))


def replace(path, content):
    path.unlink()
    path.write_bytes(content)


def read_pcm(path, rate=24000):
    with wave.open(str(path)) as file:
        assert (file.getnchannels(), file.getsampwidth(), file.getframerate()) == (1, 2, rate)
        return np.frombuffer(file.readframes(file.getnframes()), "<i2")


def decode_audio(data):
    """Any container, as mono 16-bit samples at 24 kHz."""
    resampler = av.AudioResampler("s16", "mono", 24000)
    with av.open(io.BytesIO(data)) as container:
        frames = [each for frame in [*container.decode(audio=0), None] for each in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def run_cli(*arguments, cwd=None, stdin=b"", env=None):
    command = [CLI, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, env=os.environ | (env or {}), timeout=900)
    done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode()
    assert "Traceback" not in done.err, done.err
    return done


def wait_for(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def gone(process):
    try:
        # The main thread is a zombie a moment before the others, and only then can the parent see the exit.
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


def program(name):
    """Its path. Without it the test is skipped, except in CI."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")
    return path


def loopback_only():
    """A command prefix that runs the rest in a network namespace with only loopback. Skips where there is none."""
    prefix = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace, and the programs unshare and ip")
    return prefix
