"""Records a function's GPU work as a CUDA graph, which then runs without a launch for each kernel.

torch keeps a cuBLAS workspace for each stream, a graph holds its address, and `torch.compile` frees them all. So a
graph's workspace must lie in the graph's own pool. It does if nothing but captures has ever used its stream.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import torch

from kitten_speech.engine.rng import preserve_rng_state

Work = Callable[[], None]

_used_streams: set[int] = set()


def capture_lock() -> AbstractContextManager[None]:
    """Return the lock that every capture holds, and that kittenml's code holds in another model's thread.

    torch allows one capture at a time, and meanwhile no thread may draw from its CUDA generator.
    """
    return preserve_rng_state()


def new_stream() -> torch.cuda.Stream:
    """Return a stream that has no cuBLAS workspace yet."""
    stream = torch.cuda.Stream()
    with capture_lock():
        # torch hands out 32 streams in turn. Only then are all workspaces freed, since other graphs may hold them.
        if stream.cuda_stream in _used_streams:
            torch._C._cuda_clearCublasWorkspaces()
            _used_streams.clear()
        _used_streams.add(stream.cuda_stream)
    return stream


class GraphPool:
    """Graphs that share their working memory. They must run one at a time, and leave results in tensors made before."""

    def __init__(self) -> None:
        self._pool: Any = torch.cuda.graph_pool_handle()
        self._stream = new_stream()

    def capture(self, work: Work) -> Work:
        """Run `work` once, and return a function that replays it. It must not read from the GPU or copy to it."""
        with capture_lock():
            work()  # on the caller's stream. Triton and cuBLAS set themselves up at first, which no capture can record
            try:
                return self._record(work, self._pool)
            except RuntimeError:
                # Until a capture succeeds, torch now refuses draws from its CUDA generator, which eager needs.
                with suppress(RuntimeError):
                    self._record(lambda: torch.zeros(1, device="cuda"), pool=None)
                raise

    def _record(self, work: Callable[[], object], pool: Any) -> Work:
        graph = torch.cuda.CUDAGraph()
        with (
            _garbage_kept(),
            torch.cuda.stream(self._stream),  # torch would stay on it after a capture that fails
            # By default, a CUDA call on any of the program's other threads would break the capture.
            torch.cuda.graph(graph, pool=pool, stream=self._stream, capture_error_mode="thread_local"),
        ):
            work()
        return graph.replay


@contextmanager
def _garbage_kept() -> Iterator[None]:
    """Collect no garbage. It may hold the graphs of a load that failed, and destroying one would break a capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
