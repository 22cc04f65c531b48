"""Runs the reference, the probe and the worker, each in a process of its own, and gathers what they made."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import wave
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import Any

import numpy as np

from kitten_speech.audio.wav import wav
from kitten_speech.errors import SpeechError
from kitten_speech.verify.base import Evidence, Trace, WorkerOutput, reference_task
from kitten_speech.verify.qualify.failures import ending, last_error
from kitten_speech.verify.qualify.plan import Plan
from kitten_speech.worker.client import WorkerClient, succeeded


def record_reference(plan: Plan, folder: Path) -> None:
    """Have the makers' code speak the fixtures, and keep its traces and its audio in `folder`."""
    task = reference_task(plan.model, plan.gate, plan.fixtures)
    _run([sys.executable, "-I", "-m", plan.gate.reference_module], task, folder)
    for name in plan.fixtures:
        samples = _trace(folder, name)["joined"]
        (folder / f"{name}.wav").write_bytes(wav(samples, plan.model.capabilities.sample_rate))


def gather(plan: Plan, reference: Path) -> tuple[dict[str, Evidence], dict[str, Any]]:
    """Each fixture's evidence, and the runtime that made it."""
    stages = plan.out / "stages"
    first = next(iter(plan.fixtures))
    _probe(plan, reference, stages)
    with plan.worker(keep_float=True, stream=True) as worker:
        succeeded(worker.load())
        cold = {name: _speak(plan, worker, name, "worker") for name in plan.fixtures}
        warm = {first: _speak(plan, worker, first, "warm")}
        streamed = {}
        if plan.gate.stream_exception(plan.model.options):
            streamed = {name: _speak(plan, worker, name, "streamed", stream=True) for name in plan.fixtures}
    batched = {}
    if plan.model.options.chunks_at_once > 1:
        batched = _speak_together(plan)
    evidence = {}
    for name in plan.fixtures:
        evidence[name] = Evidence(
            reference=_trace(reference, name),
            probe=_trace(stages, name),
            worker=cold[name],
            warm=warm.get(name),
            streamed=streamed.get(name),
            batched=batched.get(name),
        )
    return evidence, json.loads((stages / "runtime.json").read_bytes())


def _probe(plan: Plan, reference: Path, folder: Path) -> None:
    """Run the probe's process, which traces each stage into `folder`.

    It also speaks whole fixtures with batching off: the first, and the longest, whose chunks the worker batches.
    """
    speak_whole = [next(iter(plan.fixtures))]
    if plan.model.options.chunks_at_once > 1:
        speak_whole.append(max(plan.fixtures, key=lambda name: len(plan.fixtures[name]["input"])))
    task = {
        "tool": plan.tool(batch_size=1),
        "fixtures": dict(plan.fixtures),
        "reference": str(reference),
        "speak_whole": speak_whole,
    }
    _run([*plan.python, "kitten_speech.verify.qualify.probe"], task, folder)


def _speak(plan: Plan, worker: WorkerClient, name: str, folder_name: str, **changes: Any) -> WorkerOutput:
    print(f"{folder_name}: {name}", file=sys.stderr, flush=True)
    folder = plan.out / folder_name
    folder.mkdir(exist_ok=True)
    succeeded(worker.generate(plan.fixtures[name] | changes, folder))
    return _keep_output(plan, folder, folder, name)


def _speak_together(plan: Plan) -> dict[str, WorkerOutput]:
    """All fixtures at once in one worker, beside two more jobs. One of those is cancelled when the first job ends."""
    print("batched: all fixtures at once", file=sys.stderr, flush=True)
    first = next(iter(plan.fixtures.values()))
    requests = {
        **plan.fixtures,
        "other seed": first | {"seed": first["seed"] + 1},
        "cancelled": first | {"input": " ".join([first["input"]] * 4)},
    }
    (plan.out / "batched").mkdir(exist_ok=True)
    with plan.worker(keep_float=True, concurrency=len(requests)) as worker, tempfile.TemporaryDirectory() as jobs:
        succeeded(worker.load())
        for name, request in reversed(requests.items()):
            Path(jobs, name).mkdir()
            worker.start(request, Path(jobs, name))
        for reply in worker.replies(len(requests)):
            worker.cancel_job("cancelled")
            if reply["id"] != "cancelled":
                succeeded(reply)
        return {name: _keep_output(plan, Path(jobs, name), plan.out / "batched", name) for name in plan.fixtures}


def _keep_output(plan: Plan, job_folder: Path, folder: Path, name: str) -> WorkerOutput:
    """Move a job's files into `folder` under the fixture's name, and read them."""
    kept = {kind: folder / f"{name}.{kind}" for kind in ("wav", "f32", "chunks.json")}
    for kind, path in kept.items():
        shutil.move(job_folder / f"speech.{kind}", path)
    rate = plan.model.capabilities.sample_rate
    with wave.open(str(kept["wav"])) as file:
        if (file.getnchannels(), file.getsampwidth(), file.getframerate()) != (1, 2, rate):
            raise SpeechError(f"{kept['wav']} is not mono 16-bit audio at {rate} Hz.")
        pcm = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    chunks = json.loads(kept["chunks.json"].read_bytes())["chunks"]
    tokens = [chunk["tokens"] for chunk in chunks]
    counts = [chunk["samples"] for chunk in chunks]
    return WorkerOutput(np.fromfile(kept["f32"], "<f4"), pcm, tokens, counts, kept["wav"])


def _run(command: Sequence[str], task: Mapping[str, Any], folder: Path) -> None:
    """Give `command` its task on stdin, and show its output as it comes."""
    folder.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONWARNINGS": "ignore"}
    output = ""
    with tempfile.TemporaryFile() as stdin:
        stdin.write(json.dumps({**task, "out": str(folder)}).encode())
        stdin.seek(0)
        with subprocess.Popen(command, stdin=stdin, stdout=PIPE, stderr=STDOUT, env=environment) as process:
            assert process.stdout is not None
            for line in process.stdout:
                text = line.decode(errors="replace")
                print(text, end="", file=sys.stderr, flush=True)
                output += text
    if process.returncode:
        raise SpeechError(f"{command[-1]} {ending(process.returncode)}. {last_error(output)}")


def _trace(folder: Path, name: str) -> Trace:
    with np.load(folder / f"{name}.npz") as arrays:
        return dict(arrays)
