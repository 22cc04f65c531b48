"""Start-up, memory, scaling and first audio of the CPU tool, through a real worker.

Usage: .venv/bin/python tools/worker_bench.py ROOT [soak] [length] [stream]
"""

import itertools
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from kitten_speech.audio.wav import HEADER_BYTES
from kitten_speech.engines.kitten2.family import FAMILY
from kitten_speech.engines.kitten2.gate.compare import FIXTURES
from kitten_speech.engines.kitten2.published import PINS, PUBLISHED
from kitten_speech.qualify.bench import peak_rss, timed
from kitten_speech.worker.client import WorkerClient, succeeded

CPU_TOOL = {"lm_decode": "ternary", "audio_decode": "tuned", "text": "clean", "stream": True, "threads": 2}


def start(root: Path, **options: Any) -> WorkerClient:
    begun = time.perf_counter()
    options = CPU_TOOL | {"pins": str(FAMILY.own_pins(root) or PINS)} | options
    worker = WorkerClient({"weights": str(root), "options": options})
    succeeded(worker.load())
    print(f"loaded in {time.perf_counter() - begun:.1f} s; {memory(worker)}")
    return worker


def memory(worker: WorkerClient) -> str:
    pid = worker.process.pid
    return f"RSS {psutil.Process(pid).memory_info().rss / 1e9:.2f} GB, peak {(peak_rss(pid) or 0) / 1e9:.2f} GB"


def soak(root: Path, folder: Path) -> None:
    """A first worker meets every voice, which fills the cache if it is empty. A second serves 100 requests."""
    start(root, warm_voices=list(PUBLISHED.voices)).close()
    words = FIXTURES["F1"]["input"].split()
    with start(root) as worker:
        for number, voice in zip(range(1, 101), itertools.cycle(PUBLISHED.voices)):
            timed(worker, {"input": " ".join(words[: 2 + number % 7]), "voice": voice, "seed": number}, folder)
            if number in (1, 10, 25, 50, 75, 100):
                print(f"after {number} requests: {memory(worker)}")


def length(root: Path, folder: Path) -> None:
    with start(root) as worker:
        for size in (1024, 2048, 4096):
            run = timed(worker, {"input": (f"{FIXTURES['F5']['input']} " * 9)[:size], "seed": 1}, folder)
            print(f"{size} characters: {run['seconds']:.0f} s, RTF {run['rtf']:.2f}, {memory(worker)}")


def stream(root: Path, folder: Path) -> None:
    for policy in ("off", "grow", "fixed"):
        with start(root, stream_policy=policy) as worker:
            timed(worker, FIXTURES["F1"], folder)
            for name in ("F1", "F5"):
                (audio := folder / "speech.wav").unlink()
                begun = time.perf_counter()
                worker.start(FIXTURES[name] | {"stream": True}, folder)
                while (
                    not (audio.exists() and audio.stat().st_size > HEADER_BYTES) and time.perf_counter() < begun + 600
                ):
                    time.sleep(0.02)
                first, seconds = time.perf_counter() - begun, succeeded(worker.reply())["ms"] / 1000
                rtf = seconds / (audio.stat().st_size / 2 / PUBLISHED.sample_rate)
                print(f"{policy} {name}: first audio after {first:.1f} s, RTF {rtf:.2f}")


if __name__ == "__main__":
    parts = {"soak": soak, "length": length, "stream": stream}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[2:] or parts:
            parts[part](Path(sys.argv[1]), Path(scratch))
