"""Runs the reference, the probe and the worker, each in a process of its own, and gathers what they made."""

import json
import os
import subprocess
import sys
import wave
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kitten_speech.audio.wav import Samples, wav
from kitten_speech.errors import SpeechError
from kitten_speech.models.catalog import SAMPLE_RATE
from kitten_speech.qualify.plan import Plan, language_of
from kitten_speech.worker.client import WorkerClient, succeeded

Trace = dict[str, Any]


@dataclass(frozen=True)
class Spoken:
    """What the worker wrote for one request."""

    samples: Samples
    pcm: Any
    tokens: list[list[int]]
    counts: list[int]
    path: Path


@dataclass(frozen=True)
class Evidence:
    """For one fixture."""

    reference: Trace
    probe: Trace
    worker: Spoken
    warm: Spoken | None  # the first fixture again, after all the others
    streamed: Spoken | None


def record_reference(plan: Plan, folder: Path) -> None:
    fixtures = {name: each | {"normalize": language_of(each) == "en"} for name, each in plan.fixtures.items()}
    task: dict[str, Any] = {"root": str(plan.root), "device": plan.options.device, "threads": plan.options.threads}
    task |= {"fixtures": fixtures, "float32": plan.options.lm_decode != "eager"}
    _run([sys.executable, "-I", "-m", "kitten_speech.qualify.reference"], task, folder)
    for name in plan.fixtures:
        (folder / f"{name}.wav").write_bytes(wav(_trace(folder, name)["joined"], SAMPLE_RATE))


def gather(plan: Plan, reference: Path) -> tuple[dict[str, Evidence], dict[str, Any]]:
    """Also returns the runtime."""
    stages, first = plan.out / "stages", next(iter(plan.fixtures))
    task = plan.tool() | {"fixtures": dict(plan.fixtures), "reference": str(reference)}
    _run([*plan.python, "kitten_speech.qualify.probe"], task, stages)
    with plan.worker(keep_float=True, stream=True) as worker:
        succeeded(worker.load())
        cold = {name: _speak(worker, each, plan.out / "worker", name) for name, each in plan.fixtures.items()}
        warm = {first: _speak(worker, plan.fixtures[first], plan.out / "warm", first)}
        streams = plan.fixtures if plan.options.stream_policy != "off" else {}
        streamed = {n: _speak(worker, each | {"stream": True}, plan.out / "streamed", n) for n, each in streams.items()}
    evidence = {
        name: Evidence(_trace(reference, name), _trace(stages, name), cold[name], warm.get(name), streamed.get(name))
        for name in plan.fixtures
    }
    return evidence, json.loads((stages / "runtime.json").read_bytes())


def _run(command: Sequence[str], task: Mapping[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    quiet = {"HF_HUB_OFFLINE": "1", "PYTHONWARNINGS": "ignore"}
    line = json.dumps({**task, "out": str(folder)})
    if status := subprocess.run(command, input=line, text=True, stdout=2, env=os.environ | quiet).returncode:
        raise SpeechError(f"{command[-1]} ended with status {status}. Its error is above.")


def _trace(folder: Path, name: str) -> Trace:
    with np.load(folder / f"{name}.npz") as arrays:
        return dict(arrays)


def _speak(worker: WorkerClient, request: Mapping[str, Any], folder: Path, name: str) -> Spoken:
    print(f"{folder.name}: {name}", file=sys.stderr, flush=True)
    folder.mkdir(exist_ok=True)
    succeeded(worker.generate(request, folder))
    kept = {
        kind: (folder / f"speech.{kind}").replace(folder / f"{name}.{kind}") for kind in ("wav", "f32", "chunks.json")
    }
    chunks = json.loads(kept["chunks.json"].read_bytes())["chunks"]
    with wave.open(str(kept["wav"])) as file:
        if (file.getnchannels(), file.getsampwidth(), file.getframerate()) != (1, 2, SAMPLE_RATE):
            raise SpeechError(f"{kept['wav']} is not mono 16-bit audio at {SAMPLE_RATE} Hz.")
        pcm = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    tokens, counts = [chunk["tokens"] for chunk in chunks], [chunk["samples"] for chunk in chunks]
    return Spoken(np.fromfile(kept["f32"], "<f4"), pcm, tokens, counts, kept["wav"])
