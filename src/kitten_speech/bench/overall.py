"""Times any model from request to audio through a worker, in alternation with its makers' package if it has one."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path
from typing import Any

from kitten_speech.engines.family import Model
from kitten_speech.engines.proofs import PLAIN_FIXTURES, Fixture, reference_task
from kitten_speech.errors import LoadError, SpeechError
from kitten_speech.job import Watcher
from kitten_speech.local import LocalModel
from kitten_speech.qualify import memory
from kitten_speech.worker.client import WorkerClient, succeeded

SILENCE_LIMIT_S = 3600
Figures = dict[str, float]


def time_overall(local: LocalModel, fixture_name: str, rounds: int, watcher: Watcher) -> dict[str, Figures]:
    """Each side's medians. A round starts each side anew, and speaks once to warm it up."""
    model, fixture = local.open(), PLAIN_FIXTURES[fixture_name]
    runs: dict[str, list[Figures]] = {"ours": [], "makers": []}
    for done in range(rounds):
        runs["ours"].append(_time_ours(local, fixture))
        if makers := _time_makers(model, fixture):
            runs["makers"].append(makers)
        watcher.progress(done + 1, rounds)
    medians = {}
    for side, figures in runs.items():
        for each in figures:
            each["rtf"] = each["seconds"] / each["audio_s"]
        if figures:
            medians[side] = {key: statistics.median(each[key] for each in figures) for key in figures[0]}
    return medians


def _time_ours(local: LocalModel, fixture: Fixture) -> Figures:
    tool = {"weights": str(local.root.absolute()), "options": local.options}
    with WorkerClient(tool, timeout=SILENCE_LIMIT_S) as worker, tempfile.TemporaryDirectory() as folder:
        succeeded(worker.load())
        succeeded(worker.generate(fixture, Path(folder)))
        start, arrivals = time.perf_counter(), []
        worker.start(fixture | {"stream": True}, Path(folder), report_audio=True)
        while "ok" not in (message := worker.receive()):
            if message.get("audio"):
                arrivals.append(time.perf_counter() - start)
        succeeded(message)
        with wave.open(f"{folder}/speech.wav") as file:
            audio_s = file.getnframes() / file.getframerate()
        peak = memory.peak_rss(worker.process.pid) or 0
    return {"first_audio_s": arrivals[0], "seconds": arrivals[-1], "audio_s": audio_s, "peak_rss_bytes": peak}


def _time_makers(model: Model[Any], fixture: Fixture) -> Figures | None:
    try:
        gate = model.family.gate()
    except LoadError:
        return None
    if not gate.reference_is_timed:
        return None
    task = reference_task(model, {"timed": fixture}) | {"timing": True}
    command = [sys.executable, "-I", "-m", gate.reference_module]
    done = subprocess.run(command, input=json.dumps(task), capture_output=True, text=True)
    if done.returncode:
        raise SpeechError(f"the makers' code failed: {done.stderr.strip()[-500:]}")
    figures: Figures = json.loads(done.stdout.splitlines()[-1])
    return figures
