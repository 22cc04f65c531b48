"""Turns a layer's published weights into those that `KernelLayers` runs."""

import math

import numpy as np

from kitten_speech.kernels import native, winograd
from kitten_speech.kernels.native import BLOCK_WORDS, SPAN, floats


def padded_width(channels: int) -> int:
    """Return how many channels the kernel works on for a layer that has these: half a span, or whole spans."""
    return SPAN // 2 if channels <= SPAN // 2 else math.ceil(channels / SPAN) * SPAN


def pack(name: str, weight: np.ndarray, bias: np.ndarray | None, *, as_winograd: bool = False) -> dict[str, np.ndarray]:
    """Return a layer's entries in `weights`. `weight` is [outputs, inputs] or [outputs, inputs, taps]."""
    outputs, inputs = weight.shape[:2]
    weight = weight.reshape(outputs, inputs, -1).transpose(0, 2, 1)
    taps = weight.shape[1]
    bias = np.zeros(outputs, np.float32) if bias is None else bias
    packed = {f"{name}.bias": np.pad(bias, (0, padded_width(outputs) - outputs))}

    weight = np.pad(weight, ((0, -outputs % SPAN), (0, 0), (0, -inputs % SPAN)))
    if as_winograd:
        weight = winograd.transform_taps(weight)
        packed[f"{name}.taps"] = np.array(taps, np.int32)
    weight = np.ascontiguousarray(weight)

    outputs, *tap_shape, inputs = weight.shape
    blocks = np.empty((outputs // SPAN, *tap_shape, inputs // SPAN, BLOCK_WORDS), np.int64)
    source = floats(weight, weight.size)
    native.library().ks_pack_blocks(native.runtime(1), source, blocks.ctypes.data, outputs, weight[0].size)
    return packed | {f"{name}.blocks": blocks}


def pack_snake(name: str, frequency: np.ndarray, amplitude: np.ndarray) -> dict[str, np.ndarray]:
    """Return the entry of x + amplitude * sin(frequency * x) ** 2. The kernel's sine takes half turns."""
    return {f"{name}.snake": np.stack([frequency / np.float32(math.pi), amplitude])}


def untranspose(weight: np.ndarray, rate: int) -> np.ndarray:
    """Turn a centred transposed convolution into an ordinary one of three taps that makes `rate` rows side by side."""
    inputs, outputs, size = weight.shape
    margin = rate - (size - rate) // 2
    taps = np.pad(weight, ((0, 0), (0, 0), (margin, 3 * rate - size - margin))).reshape(inputs, outputs, 3, rate)
    return np.ascontiguousarray(taps[:, :, ::-1].transpose(3, 1, 0, 2)).reshape(-1, inputs, 3)
