"""The heavy end of a network, which runs on the C kernel: audio_decode tuned."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.kernels import native
from kitten_speech.kernels.kernel_layers import KernelLayers
from kitten_speech.kernels.layers import IDENTITY, Activation
from kitten_speech.models.phoneme.session import RequestState

if TYPE_CHECKING:
    from kitten_speech.models.phoneme.graph import Graph

Weights = dict[str, np.ndarray]
Inputs = Mapping[str, np.ndarray]  # from the front of the graph, each [1, channels, rows]


class Unrecognized(Exception):
    """The graph lacks the layer that this names, or has it in another form."""


class Decoder(ABC):
    prefix: ClassVar[str] = ""  # of its layers' names in the graph
    example: ClassVar[Mapping[str, Any]]  # a short input of the whole graph, for the check at the first load

    def __init__(self, weights: Weights, threads: int | None) -> None:
        self.net = KernelLayers(weights, native.runtime(threads))

    @staticmethod
    @abstractmethod
    def cut(graph: "Graph") -> dict[str, str]:
        """Return the graph's tensor for each of the decoder's inputs. Raises Unrecognized."""

    @staticmethod
    @abstractmethod
    def pack(graph: "Graph") -> Weights:
        """Return the decoder's weights. Raises Unrecognized."""

    @abstractmethod
    def decode(self, inputs: Inputs, state: RequestState, *, windowed: bool) -> tuple[int, Iterator[Samples]]:
        """Return the number of samples, and those in pieces. With `windowed`, the first piece comes early if it can."""

    def _dilation(self, name: str) -> int:
        return int(self.net.weights.get(f"{name}.dilation", 1))

    def _convolve(self, name: str, x: np.ndarray, activation: Activation = IDENTITY, *plus: np.ndarray) -> np.ndarray:
        return self.net.convolve(name, x, activation, dilation=self._dilation(name), plus=plus)

    def _upsample(self, name: str, x: np.ndarray, activation: Activation) -> np.ndarray:
        return self.net.convolve(name, x, activation).reshape(len(x) * self._rate(name), -1)

    def _rate(self, name: str) -> int:
        return int(self.net.weights[f"{name}.rate"])
