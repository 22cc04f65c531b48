"""Runs a network on inputs of any length, by padding them to one of a few lengths that each have a CUDA graph."""

import math
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from kitten_speech.core.job import never_cancelled
from kitten_speech.models.kitten2.codec.precision import default_precision
from kitten_speech.models.kitten2.codec.torch_layers import Padding, TorchLayers
from kitten_speech.models.kitten2.cuda.graph_pool import Work

# It takes Layers, tensors and a Poll. The tensors' rows are in proportion, and its result is shaped like the last.
Network = Callable[..., Tensor]
Capture = Callable[[Work], Work]


class PaddedNetwork:
    """The bucket follows from the input's length alone, so the bits do not depend on what was captured before."""

    def __init__(
        self, network: Network, weights: Mapping[str, Tensor], buckets: Sequence[int], capture: Capture
    ) -> None:
        self._network, self._weights, self._buckets, self._capture = network, weights, buckets, capture
        self._graphs: dict[int, _Graph] = {}

    def bucket(self, length: int) -> int:
        """The length to pad to: the shortest bucket that fits, or else a multiple of the longest."""
        longest = self._buckets[-1]
        if length > longest:
            return longest * math.ceil(length / longest)
        return min(size for size in self._buckets if size >= length)

    @torch.inference_mode()
    def replay(self, *inputs: Tensor) -> Tensor:
        """Never polls: a request that ran meanwhile would use the same buffers."""
        size = self.bucket(len(inputs[0]))
        if size not in self._graphs:
            self._graphs[size] = _Graph(self._run, inputs, size, self._capture)
        return self._graphs[size].replay(inputs)

    @torch.inference_mode()
    def uncaptured(self, *inputs: Tensor) -> Tensor:
        """The same network without a graph, padding or masks."""
        return self._run(inputs, None)

    def _run(self, inputs: Sequence[Tensor], padding: Padding | None) -> Tensor:
        with default_precision(inputs[0].device):
            return self._network(TorchLayers(self._weights, padding), *inputs, never_cancelled)


class _Graph:
    """One bucket's graph, and the tensors at whose addresses it reads and writes."""

    def __init__(
        self,
        run: Callable[[Sequence[Tensor], Padding], Tensor],
        examples: Sequence[Tensor],
        size: int,
        capture: Capture,
    ) -> None:
        length = len(examples[0])
        self._inputs = [each.new_zeros(len(each) // length * size, *each.shape[1:]) for each in examples]
        self._padding = Padding(size, torch.tensor(size, device=examples[0].device))
        self._output = torch.zeros_like(self._inputs[-1])
        inputs, padding, output = self._inputs, self._padding, self._output

        def work() -> None:
            output.copy_(run(inputs, padding))

        self._replay = capture(work)

    def replay(self, inputs: Sequence[Tensor]) -> Tensor:
        self._padding.length.fill_(len(inputs[0]))
        for buffer, values in zip(self._inputs, inputs, strict=True):
            buffer[: len(values)].copy_(values)
            buffer[len(values) :].zero_()  # a mask would not hide a NaN that an earlier input left here
        self._replay()
        return self._output[: len(inputs[-1])].clone()
