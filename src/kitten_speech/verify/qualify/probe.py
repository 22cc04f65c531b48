"""The gate's probe: a process that loads the model as the worker does, and has its family trace each stage.

It reads its task as JSON on stdin, and writes FIXTURE.npz and runtime.json.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np

from kitten_speech.core.job import Job
from kitten_speech.core.request import Request
from kitten_speech.models.loaded import LoadedModel
from kitten_speech.pipeline.prepare import prepare
from kitten_speech.pipeline.utterance import Utterance
from kitten_speech.verify.catalog import gate_of
from kitten_speech.worker.config import ToolEntry, model_of


def main() -> None:
    task = json.load(sys.stdin)
    model = model_of(ToolEntry.model_validate(task["tool"])).checked()
    out = Path(task["out"])
    loaded = LoadedModel(model)
    gate = gate_of(model.family)
    (out / "runtime.json").write_text(json.dumps(loaded.call(partial(gate.runtime, model))))
    for name, fixture in task["fixtures"].items():
        print(f"stages: {name}", file=sys.stderr, flush=True)
        prepared = prepare(Request.parse(fixture), model)
        with np.load(Path(task["reference"]) / f"{name}.npz") as reference:
            trace = loaded.call(partial(gate.probe, loaded, prepared.request, dict(reference)))
        if name in task["speak_whole"]:
            trace["joined"] = Utterance(loaded, prepared, Job()).collect().samples
        np.savez(out / f"{name}.npz", **trace)


if __name__ == "__main__":
    main()
