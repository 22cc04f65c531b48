"""The layers of the flow and the vocoder: the shared ones, and whatever else NumPy and torch differ in."""

from abc import abstractmethod
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from kitten_speech.kernels.layers import Layers

HEAD_SIZE = 64
FFT, HOP = 16, 4  # of the vocoder's STFT, in samples
BINS = FFT // 2 + 1

Array: TypeAlias = Any  # NumPy's on a CPU, and torch's on a GPU


class CodecLayers(Layers[Array]):
    xp: ModuleType  # numpy or torch, for the functions that both have under one name

    @abstractmethod
    def convolve_floats(self, name: str, x: Array, *, stride: int = 1, padding: int = 0) -> Array:
        """Run a layer in float32, whose weight is [taps, inputs, outputs]. `padding` rows of zeros go to each side."""

    @abstractmethod
    def reflect(self, signal: Array, count: int) -> Array:
        """Extend a signal at both ends by `count` samples of its mirror image."""

    @abstractmethod
    def count_down(self, first: int, last: int) -> Array:
        """Return the whole numbers from `first` down to `last`, as floats."""

    @abstractmethod
    def copy(self, x: Array) -> Array:
        """Return a copy, which keeps no larger array alive."""

    @abstractmethod
    def from_numpy(self, array: np.ndarray) -> Array: ...

    @abstractmethod
    def to_numpy(self, x: Array) -> np.ndarray: ...
