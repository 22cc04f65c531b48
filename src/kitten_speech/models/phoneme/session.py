"""A graph in onnxruntime, whose noise a seed repeats and whose run a cancel stops."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kitten_speech.core.job import Job
from kitten_speech.errors import LoadError
from kitten_speech.models.phoneme.seeding import NOISE_LENGTH, NOISE_PREFIX
from kitten_speech.system import cores

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


@dataclass(frozen=True)
class RequestState:
    """What one request brings to each run of a network."""

    random: np.random.Generator
    job: Job


class Session:
    def __init__(self, graph: Path | bytes, threads: int | None, *, optimize: bool = True, cuda: bool = False) -> None:
        import onnxruntime

        if cuda:
            require_cuda()
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = threads or 0, 3
        settings.add_session_config_entry("session.intra_op.allow_spinning", "1" if cores.may_spin() else "0")
        settings.add_session_config_entry("session.force_spinning_stop", "1")  # the kernel's threads come next
        if not optimize:
            settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(graph, settings, [CUDA, CPU] if cuda else [CPU])
        if cuda and CUDA not in self._session.get_providers():  # it would run on the CPU without a word
            raise LoadError("onnxruntime could not use the GPU. Check the driver, CUDA and cuDNN, or use device cpu.")
        self.inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def __call__(self, feeds: dict[str, Any], state: RequestState) -> dict[str, np.ndarray]:
        """Run the graph, and return its outputs in their order."""
        import onnxruntime

        for name in self.inputs:
            if name.startswith(NOISE_PREFIX):
                draw = state.random.random if "Uniform" in name else state.random.standard_normal
                feeds = feeds | {name: draw(NOISE_LENGTH, np.float32)}
        control = onnxruntime.RunOptions()
        control.log_severity_level = 4  # a cancel is no error
        try:
            with state.job.on_cancel(lambda: setattr(control, "terminate", True)):
                return dict(zip(self._outputs, self._session.run(None, feeds, control), strict=True))
        finally:
            state.job.check()


def write_optimized(graph: bytes, target: Path) -> None:
    """Write a graph that any CPU can load with `optimize` off."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    settings.optimized_model_filepath, settings.log_severity_level = str(target), 3
    try:
        onnxruntime.InferenceSession(graph, settings, [CPU])
    except Exception:  # perhaps only the disk is full, which this reports as an OSError
        target.write_bytes(graph)
        raise


def require_cuda() -> None:
    import onnxruntime

    if CUDA not in onnxruntime.get_available_providers():
        raise LoadError(
            "device cuda needs onnxruntime's build for GPUs. Run `pip uninstall onnxruntime` and then "
            "`pip install 'onnxruntime-gpu[cuda,cudnn]'`, or use device cpu."
        )
    onnxruntime.preload_dlls()  # CUDA's libraries, where pip has put them
