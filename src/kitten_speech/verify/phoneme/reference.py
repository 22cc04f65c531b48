"""Runs the published ONNX file whole in onnxruntime, with none of our code. It reads its task as JSON on stdin.

A fixture is a list of runs, each with the network's inputs. It writes their samples to FIXTURE.npz.
"""

import functools
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import soxr

NOISE_LENGTH = 262_139  # a seed gives each random node, in the graph's order, this many values, which then repeat
REPEATS = 16  # enough for four minutes of speech
NOISE = """<ir_version: 8, opset_import: ["" : 15]>
noise (float[N] values, float[N] like) => (float[N] out) {
    zero = Constant <value_ints = [0]> ()
    shape = Shape(like)
    size = ReduceProd(shape)
    needed = Slice(values, zero, size)
    out = Reshape(needed, shape)
}"""


@functools.lru_cache(1)
def load(file: str, threads: int, device: str) -> Any:
    """Load the graph, with an input in the place of each random node."""
    model = onnx.load(file)
    for index in reversed([at for at, node in enumerate(model.graph.node) if node.op_type == "RandomNormalLike"]):
        random = model.graph.node.pop(index)
        noise = onnx.compose.add_prefix_graph(onnx.parser.parse_model(NOISE).graph, f"noise {index:06} ")
        noise.node[1].input[0], noise.node[-1].output[0] = random.input[0], random.output[0]
        for node in reversed(noise.node):
            model.graph.node.insert(index, node)
        model.graph.input.append(noise.input[0])
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 3
    if device == "cuda":
        onnxruntime.preload_dlls()
    return onnxruntime.InferenceSession(model.SerializeToString(), settings, [f"{device.upper()}ExecutionProvider"])


def speak(session: Any, run: dict[str, Any]) -> np.ndarray:
    feeds = {name: np.array(values, dtype) for name, (values, dtype) in run["feeds"].items()}
    random = np.random.default_rng(run["seed"])
    for name in sorted(each.name for each in session.get_inputs() if each.name not in feeds):
        feeds[name] = np.tile(random.standard_normal(NOISE_LENGTH, np.float32), REPEATS)
    return np.ravel(session.run(None, feeds)[0])


def main() -> None:
    task = json.load(sys.stdin)
    for name, runs in task["fixtures"].items():
        print(f"reference: {name}", file=sys.stderr, flush=True)
        trace = {run["name"]: speak(load(run["file"], task["threads"], task["device"]), run) for run in runs}
        joined = soxr.resample(trace[runs[0]["name"]], runs[0]["rate"], task["rate"])
        np.savez(Path(task["out"], f"{name}.npz"), runs=json.dumps(runs), joined=joined, allow_pickle=False, **trace)


if __name__ == "__main__":
    main()
