"""Times fixture F1 through kitten_worker.py in eager and in ternary mode, warm and in alternation.

Usage: .venv/bin/python tools/side_by_side.py ROOT [THREADS [ROUNDS]]
"""

import json
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from kitten_speech.models.pins import PROJECT_PINS, own_pins
from kitten_speech.worker.client import WorkerClient
from kitten_speech.worker.protocol import Message

PROJECT = Path(__file__).resolve().parent.parent
F1 = json.loads((PROJECT / "tests/data/fixtures.json").read_bytes())["F1"]


def main(root: Path, threads: int = 2, rounds: int = 3) -> None:
    options = {"device": "cpu", "threads": threads, "pins": str(own_pins(root) or PROJECT_PINS), "keep_float": True}
    command = [sys.executable, "-I", str(PROJECT / "kitten_worker.py")]
    runs: dict[str, list[Message]] = {"eager": [], "ternary": []}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        workers = {}
        for mode in runs:
            tool = {"weights": str(root), "options": options | {"lm_decode": mode}}
            workers[mode] = stack.enter_context(WorkerClient(tool, command))
            print(mode, workers[mode].load())
        for _ in range(rounds + 1):  # the first round warms up
            for mode, worker in workers.items():
                reply = worker.generate(F1, folder)
                tokens = len(json.loads((folder / "speech.chunks.json").read_bytes())["chunks"][0]["tokens"])
                runs[mode].append({"whole": reply["ms"], **reply["stage_ms"], "count": tokens})
    median = {
        mode: {key: statistics.median(run[key] for run in timed[1:]) for key in timed[0]}
        for mode, timed in runs.items()
    }
    for mode, times in median.items():
        print(mode, "median ms:", times, "all:", [run["whole"] for run in runs[mode][1:]])
    print(f"ternary is {median['eager']['whole'] / median['ternary']['whole']:.1f} times as fast")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
