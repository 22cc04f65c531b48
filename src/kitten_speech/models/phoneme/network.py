"""An ONNX network whose noise a seed repeats, and whose run a cancel stops."""

import importlib.metadata
import mmap
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import CANCEL_POLL_S, Job
from kitten_speech.errors import LoadError
from kitten_speech.hub.cache import cached, fingerprint
from kitten_speech.models.phoneme.durations import TOKEN_ENDS, add_token_ends
from kitten_speech.models.phoneme.seeding import write_seeded
from kitten_speech.system import cores

NOISE_PREFIX = "kitten_speech_noise"
NOISE_LENGTH = 262_139  # a prime, so that where the noise repeats it lines up with no tensor's rows


@dataclass(frozen=True)
class RequestState:
    """What one request brings to each run of a network."""

    random: np.random.Generator
    job: Job


@dataclass(frozen=True)
class Output:
    length: int  # samples in all
    token_ends: np.ndarray | None  # in the network's frames, which span the samples
    pieces: Iterator[Samples]  # the samples in order, which may be computed as they are taken

    def collect(self) -> Samples:
        """Take all the pieces, and join them."""
        return np.concatenate(list(self.pieces))

    def token_edges(self, rate: int) -> np.ndarray | None:
        """When each token starts, and the last one ends, in seconds."""
        if self.token_ends is None or not self.token_ends.any():
            return None
        return np.asarray(np.pad(self.token_ends, (1, 0)) * (self.length / rate / self.token_ends[-1]))


class Network:
    def __init__(self, path: Path, threads: int | None) -> None:
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = threads or 0, 3
        settings.add_session_config_entry("session.intra_op.allow_spinning", "1" if cores.may_spin() else "0")
        try:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                draws_noise = data.find(b"RandomNormal") >= 0 or data.find(b"RandomUniform") >= 0
            if draws_noise:
                settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # done already
            sources = [fingerprint(path), importlib.metadata.version("onnxruntime"), TOKEN_ENDS]
            with cached(f"onnx {path.resolve()}", sources, partial(_write_adapted, path, draws_noise)) as adapted:
                self._session = onnxruntime.InferenceSession(adapted, settings, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's and protobuf's errors share no base class
            raise LoadError(f"cannot load {path} as an ONNX model: {str(error)[:300]}") from None
        self.inputs = [each.name for each in self._session.get_inputs()]
        self._thread = ThreadPoolExecutor(1)

    def __call__(self, feeds: dict[str, Any], state: RequestState, *, windowed: bool = False) -> Output:
        """Run the network on a second thread, so that this one can stop it.

        With `windowed`, a network that can gives its first samples before it has computed the rest.
        """
        import onnxruntime

        for name in self.inputs:
            if name.startswith(NOISE_PREFIX):
                draw = state.random.random if "Uniform" in name else state.random.standard_normal
                feeds = feeds | {name: draw(NOISE_LENGTH, np.float32)}
        control = onnxruntime.RunOptions()
        control.log_severity_level = 4  # a cancel is no error
        future = self._thread.submit(self._session.run, None, feeds, control)
        try:
            while not wait([future], CANCEL_POLL_S).done:
                state.job.check()
        finally:
            control.terminate = True
        outputs = future.result()
        has_durations = self._session.get_outputs()[-1].name == TOKEN_ENDS
        samples = np.asarray(outputs[0], np.float32).ravel()
        return Output(samples.size, outputs[-1].ravel() if has_durations else None, iter([samples]))


def _write_adapted(source: Path, draws_noise: bool, target: Path) -> None:
    """The graph with its durations as an output, and its noise as an input."""
    import onnx

    model = onnx.load(source)
    add_token_ends(model.graph)
    if draws_noise:
        write_seeded(model, target, NOISE_PREFIX)
    else:
        target.write_bytes(model.SerializeToString())
