"""The linear layer and SwiGLU in plain torch, rounded as in the C kernel, which a GPU's machine may not have built."""

import math

import torch
from torch import Tensor

from kitten_speech.models.kitten2.cuda.kernels.quantize import PART_SUM, Quantized
from kitten_speech.models.kitten2.cuda.weights import GROUP, unpack


def quantize(x: Tensor) -> Quantized:
    groups = x.unflatten(1, (-1, GROUP))
    sizes = groups.abs().unflatten(2, (4, -1))
    while sizes.shape[3] > 1:
        first_half, second_half = sizes.chunk(2, 3)
        sizes = first_half + second_half
    largest = sizes.amax((2, 3))
    finite = sizes.sum((2, 3)).isfinite()
    part_sum = torch.full_like(largest, PART_SUM.value)  # with a number, torch would multiply by a reciprocal
    usable = finite & (largest > 1e-30)
    integers = torch.where(usable[..., None], groups * (part_sum / largest)[..., None], 0).round().int()
    high = (integers + 128) >> 8
    planes = torch.stack([integers - 256 * high, high], 2).to(torch.int8)
    return Quantized(planes, torch.where(finite, largest / part_sum, torch.nan))


def dequantize(x: Quantized) -> Tensor:
    return (_integers(x) * x.scales[..., None]).flatten(1)


def linear(x: Quantized, matrix: Tensor) -> Tensor:
    weights, weight_scales = unpack(matrix)
    integers = _integers(x)
    total = integers.new_zeros(len(integers), len(weights))
    for group in range(weights.shape[1]):
        sums = integers[:, group] @ weights[:, group].T  # exact, since they stay below 2^24
        total += sums * (weight_scales[:, group] * x.scales[:, group, None])
    return total


def swiglu(gate_up: Tensor) -> Tensor:
    gate, up = gate_up.chunk(2, 1)
    x = (-gate).clamp(-87, 87)
    n = (x * 1.44269504).round()
    r = x - n * 0.693359375 + n * 2.12194440e-4
    series = torch.full_like(r, 1 / math.factorial(7))
    for power in reversed(range(7)):
        series = 1 / math.factorial(power) + r * series
    return gate / (1 + series * ((n.int() + 127) << 23).view(torch.float32)) * up


def _integers(x: Quantized) -> Tensor:
    low, high = x.planes.float().unbind(2)
    return low + 256 * high
