"""Runs the reference, the probe and the worker, each in a process of its own, and gathers what they made."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import wave
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import Any

import numpy as np

from kitten_speech.audio.wav import wav
from kitten_speech.errors import SpeechError
from kitten_speech.verify.base import Evidence, Trace, WorkerOutput, reference_task
from kitten_speech.verify.qualify.failures import ending, last_error
from kitten_speech.verify.qualify.task import QualifyTask
from kitten_speech.verify.takes import Clips, take_name
from kitten_speech.worker.client import WorkerClient, succeeded

RETAKES = "retakes"  # the folder of all takes but each fixture's first


def record_reference(task: QualifyTask, folder: Path, *, retakes: bool = False) -> None:
    """Have the makers' code speak the fixtures, and keep its traces and its audio in `folder`."""
    message = reference_task(task.model, task.gate, task.fixtures, retakes=retakes)
    _run([sys.executable, "-I", "-m", task.gate.reference_module], message, folder)
    for name in task.fixtures:
        samples = _trace(folder, name)["joined"]
        (folder / f"{name}.wav").write_bytes(wav(samples, task.model.capabilities.sample_rate))


def gather(task: QualifyTask, reference: Path) -> tuple[dict[str, Evidence], dict[str, Any]]:
    """Return each fixture's evidence, and the runtime that made it."""
    stages = task.out / "stages"
    first = next(iter(task.fixtures))
    _probe(task, reference, stages)
    with task.worker(keep_float=True, stream=True) as worker:
        succeeded(worker.load())
        cold = {name: _speak(task, worker, name, "worker") for name in task.fixtures}
        warm = {first: _speak(task, worker, first, "warm")}
        streamed = {}
        if task.gate.stream_exception(task.model.options):
            streamed = {name: _speak(task, worker, name, "streamed", stream=True) for name in task.fixtures}
    batched = {}
    if task.model.options.chunks_at_once > 1:
        batched = _speak_together(task)
    evidence = {}
    for name in task.fixtures:
        evidence[name] = Evidence(
            reference=_trace(reference, name),
            probe=_trace(stages, name),
            worker=cold[name],
            warm=warm.get(name),
            streamed=streamed.get(name),
            batched=batched.get(name),
        )
    return evidence, json.loads((stages / "runtime.json").read_bytes())


def record_retakes(
    task: QualifyTask, sides: tuple[str, str], fixtures: Sequence[str], numbers: range
) -> dict[str, list[Clips]]:
    """Have two of the sides `reference`, `worker` and `streamed` speak these fixtures with further seeds."""
    requests = {
        take_name(name, number): task.fixtures[name] | {"seed": task.fixtures[name]["seed"] + number}
        for name in fixtures
        for number in numbers
    }
    retakes = replace(task, out=task.out / RETAKES, fixtures=requests)
    retakes.out.mkdir(exist_ok=True)
    if "reference" in sides:
        record_reference(retakes, retakes.out / "reference", retakes=True)
    with task.worker(keep_float=True, stream=True) as worker:
        succeeded(worker.load())
        for side in sides:
            for name in requests if side != "reference" else ():
                _speak(retakes, worker, name, side, stream=side == "streamed")
    return {name: [retake_clips(task.out, sides, name, number) for number in numbers] for name in fixtures}


def retake_clips(out: Path, sides: tuple[str, str], fixture: str, number: int) -> Clips:
    theirs, ours = (out / RETAKES / side / f"{take_name(fixture, number)}.wav" for side in sides)
    return theirs, ours


def _probe(task: QualifyTask, reference: Path, folder: Path) -> None:
    """Run the probe's process, which traces each stage into `folder`.

    It also speaks whole fixtures with batching off: the first, and the longest, whose chunks the worker batches.
    """
    speak_whole = [next(iter(task.fixtures))]
    if task.model.options.chunks_at_once > 1:
        speak_whole.append(max(task.fixtures, key=lambda name: len(task.fixtures[name]["input"])))
    message = {
        "tool": task.tool(batch_size=1),
        "fixtures": dict(task.fixtures),
        "reference": str(reference),
        "speak_whole": speak_whole,
    }
    _run([*task.python, "kitten_speech.verify.qualify.probe"], message, folder)


def _speak(task: QualifyTask, worker: WorkerClient, name: str, folder_name: str, **changes: Any) -> WorkerOutput:
    print(f"{folder_name}: {name}", file=sys.stderr, flush=True)
    folder = task.out / folder_name
    folder.mkdir(exist_ok=True)
    succeeded(worker.generate(task.fixtures[name] | changes, folder))
    return _keep_output(task, folder, folder, name)


def _speak_together(task: QualifyTask) -> dict[str, WorkerOutput]:
    """Speak all fixtures at once in one worker, beside two more jobs.

    One of those is cancelled when the first job ends.
    """
    print("batched: all fixtures at once", file=sys.stderr, flush=True)
    first = next(iter(task.fixtures.values()))
    requests = {
        **task.fixtures,
        "other seed": first | {"seed": first["seed"] + 1},
        "cancelled": first | {"input": " ".join([first["input"]] * 4)},
    }
    (task.out / "batched").mkdir(exist_ok=True)
    with task.worker(keep_float=True, concurrency=len(requests)) as worker, tempfile.TemporaryDirectory() as jobs:
        succeeded(worker.load())
        for name, request in reversed(requests.items()):
            Path(jobs, name).mkdir()
            worker.start(request, Path(jobs, name))
        for reply in worker.replies(len(requests)):
            worker.cancel_job("cancelled")
            if reply["id"] != "cancelled":
                succeeded(reply)
        return {name: _keep_output(task, Path(jobs, name), task.out / "batched", name) for name in task.fixtures}


def _keep_output(task: QualifyTask, job_folder: Path, folder: Path, name: str) -> WorkerOutput:
    """Move a job's files into `folder` under the fixture's name, and read them."""
    kept = {kind: folder / f"{name}.{kind}" for kind in ("wav", "f32", "chunks.json")}
    for kind, path in kept.items():
        shutil.move(job_folder / f"speech.{kind}", path)
    rate = task.model.capabilities.sample_rate
    with wave.open(str(kept["wav"])) as file:
        if (file.getnchannels(), file.getsampwidth(), file.getframerate()) != (1, 2, rate):
            raise SpeechError(f"{kept['wav']} is not mono 16-bit audio at {rate} Hz.")
        pcm = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    chunks = json.loads(kept["chunks.json"].read_bytes())["chunks"]
    tokens = [chunk["tokens"] for chunk in chunks]
    counts = [chunk["samples"] for chunk in chunks]
    return WorkerOutput(np.fromfile(kept["f32"], "<f4"), pcm, tokens, counts, kept["wav"])


def _run(command: Sequence[str], message: Mapping[str, Any], folder: Path) -> None:
    """Run `command` with `message` on stdin, and show its output as it comes."""
    folder.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONWARNINGS": "ignore"}
    output = ""
    with tempfile.TemporaryFile() as stdin:
        stdin.write(json.dumps({**message, "out": str(folder)}).encode())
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
