"""The ternary linear layer in plain torch, rounded as the C kernel rounds, which a GPU's machine may not have built."""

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


def _integers(x: Quantized) -> Tensor:
    low, high = x.planes.float().unbind(2)
    return low + 256 * high
