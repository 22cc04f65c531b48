"""What an operator needs to size the tool: load time, speed and memory, through a real worker."""

import json
import statistics
import sys
import tempfile
import time
import wave
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from kitten_speech.qualify.plan import Plan
from kitten_speech.worker.client import WorkerClient, succeeded

REQUIRED = ("cold_load_s", "warm_rtf", "long_rtf", "first_chunk_s", "peak_rss_bytes", "kill_s", "memory_returned")
RETURN_WAIT_S = 15


def timed(worker: WorkerClient, request: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    start = time.perf_counter()
    reply = succeeded(worker.generate(request, folder))
    seconds = time.perf_counter() - start
    with wave.open(str(folder / "speech.wav")) as file:
        audio = file.getnframes() / file.getframerate()
    return {"seconds": seconds, "audio_s": audio, "rtf": seconds / audio, "reply": reply}


def peak_rss(pid: int) -> int | None:
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) * 1024
    return None


def bench(plan: Plan) -> dict[str, Any]:
    """Times the family's first fixture, which is a sentence, and its longest."""
    fixtures = list(plan.gate.fixtures.values())
    sentence, paragraph = fixtures[0], max(fixtures, key=lambda fixture: len(fixture["input"]))
    start = time.perf_counter()
    with plan.worker(stream=True) as worker, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        found: dict[str, Any] = {"format": 1, "resident_bytes": succeeded(worker.load())["resident"]}
        found["cold_load_s"] = time.perf_counter() - start
        print("bench: a sentence, three times", file=sys.stderr, flush=True)
        found["f1_rtf"] = [timed(worker, sentence, folder)["rtf"] for _ in range(3)]
        found["warm_rtf"] = statistics.mean(found["f1_rtf"][1:])
        print("bench: a paragraph, whole and streamed", file=sys.stderr, flush=True)
        whole = timed(worker, paragraph, folder)
        found |= {"long_rtf": whole["rtf"], "cuda_bytes": whole["reply"]["gpu_bytes"] or None}

        start = time.perf_counter()
        worker.start(paragraph | {"stream": True}, folder)
        if "progress" in worker.receive():
            found["first_chunk_s"] = time.perf_counter() - start
        found["peak_rss_bytes"] = peak_rss(worker.process.pid)
        found |= _kill(worker, found["cuda_bytes"])
    required = list(REQUIRED)
    if plan.model.options.device == "cuda":
        required.append("cuda_bytes")
    found["missing"] = [key for key in required if not found.get(key)]
    plan.out.mkdir(parents=True, exist_ok=True)
    (plan.out / "bench.json").write_text(json.dumps(found, indent=1))
    return found


def _kill(worker: WorkerClient, cuda_bytes: int | None) -> dict[str, Any]:
    """The daemon's default cancel, in the middle of a job. Mapped files are not counted: they were never taken."""
    memory = psutil.Process(worker.process.pid).memory_info()
    held, before = np.array([memory.rss - memory.shared, cuda_bytes or 0]), _free(cuda_bytes)
    start = time.perf_counter()
    worker.kill()
    killed = time.perf_counter() - start
    while ((returned := _free(cuda_bytes) - before) < held / 2).any():
        if time.perf_counter() - start > RETURN_WAIT_S:
            return {"kill_s": killed, "memory_returned": None}
        time.sleep(0.1)
    return {"kill_s": killed, "memory_returned": {"host": int(returned[0]), "cuda": int(returned[1])}}


def _free(cuda_bytes: int | None) -> np.ndarray:
    """On the host and on the GPU."""
    import torch

    on_gpu = torch.cuda.mem_get_info()[0] if cuda_bytes else 0
    return np.array([psutil.virtual_memory().available, on_gpu])
