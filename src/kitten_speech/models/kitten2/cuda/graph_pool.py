"""Records a function's GPU work as a CUDA graph, which then runs without a launch for each kernel."""

from collections.abc import Callable
from typing import Any

import torch

from kitten_speech.engine.rng import preserve_rng_state

Work = Callable[[], None]


class GraphPool:
    """Graphs that share their working memory. They must run one at a time, and leave results in tensors made before."""

    def __init__(self) -> None:
        self._pool: Any = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()

    def capture(self, work: Work) -> Work:
        """Run `work` once, and return a function that replays it. It must not read from the GPU or copy to it."""
        # Triton and cuBLAS set themselves up on first use, which a capture cannot record.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            work()
        torch.cuda.current_stream().wait_stream(self._stream)
        graph = torch.cuda.CUDAGraph()
        with (
            # No thread may draw from torch's CUDA generator during a capture, so wait for kittenml in another model.
            preserve_rng_state(),
            # By default, a CUDA call on any of the program's other threads would break the capture.
            torch.cuda.graph(graph, pool=self._pool, stream=self._stream, capture_error_mode="thread_local"),
        ):
            work()
        return graph.replay
