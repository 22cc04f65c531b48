"""The codec's layers on the C kernel."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kitten_speech.kernels import scratch
from kitten_speech.kernels.kernel_layers import KernelLayers
from kitten_speech.kernels.matmul import matmul
from kitten_speech.models.kitten2.codec.layers import CodecLayers


class CpuLayers(KernelLayers, CodecLayers):
    xp = np

    def convolve_floats(self, name: str, x: np.ndarray, *, stride: int = 1, padding: int = 0) -> np.ndarray:
        weight, bias = self.plain(name)
        taps, inputs, outputs = weight.shape
        flat = np.pad(x.ravel(), padding * inputs)
        overlapping = sliding_window_view(flat, taps * inputs)[:: stride * inputs]
        windows = scratch.empty(*overlapping.shape)
        windows[:] = overlapping
        out = matmul(self.runtime, windows, weight.reshape(-1, outputs))
        out += bias
        return out

    def reflect(self, signal: np.ndarray, count: int) -> np.ndarray:
        return np.pad(signal, count, "reflect")

    def count_down(self, first: int, last: int) -> np.ndarray:
        return np.arange(first, last - 1, -1, dtype=np.float32)

    def copy(self, x: np.ndarray) -> np.ndarray:
        return x.copy()

    def from_numpy(self, array: np.ndarray) -> np.ndarray:
        return array

    def to_numpy(self, x: np.ndarray) -> np.ndarray:
        return x
