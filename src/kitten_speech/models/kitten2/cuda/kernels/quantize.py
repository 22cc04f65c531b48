"""Rounds a linear layer's inputs to integers, exactly as csrc/ternary.h does."""

from typing import NamedTuple, Self

import torch
import triton
import triton.language as tl
from torch import Tensor

from kitten_speech.models.kitten2.cuda import weights
from kitten_speech.models.kitten2.cuda.kernels.arithmetic import nearest_integer, product

GROUP = tl.constexpr(weights.GROUP)
PART_SUM = tl.constexpr(15280.0)  # what the sizes in a quarter of a group add up to, at most


class Quantized(NamedTuple):
    """Tensor cores multiply bytes, so an integer is kept as two: low + 256 * high."""

    planes: Tensor  # int8 of [tokens, groups, low and high, GROUP]
    scales: Tensor  # of [tokens, groups]

    @classmethod
    def empty(cls, tokens: int, width: int, device: torch.device) -> Self:
        groups = width // weights.GROUP
        planes = torch.empty(tokens, groups, 2, weights.GROUP, dtype=torch.int8, device=device)
        return cls(planes, torch.empty(tokens, groups, device=device))


def quantize(x: Tensor, gain: Tensor | None, eps: float, out: Quantized) -> None:
    """Quantize activations. With a `gain`, the RMS norm comes first."""
    tokens, groups = out.scales.shape
    block = triton.next_power_of_2(groups)
    _quantize[(tokens,)](x, gain, *out, groups, block, eps, num_warps=8, enable_fp_fusion=False)


@triton.jit
def _quantize(
    inputs: tl.tensor,
    gain: tl.tensor,
    planes: tl.tensor,
    scales: tl.tensor,
    GROUPS: tl.constexpr,
    BLOCK: tl.constexpr,
    EPS: tl.constexpr,
) -> None:
    token = tl.program_id(0)
    groups = tl.arange(0, BLOCK)
    present = groups < GROUPS
    columns = groups[:, None] * GROUP + tl.arange(0, GROUP)[None, :]
    x = tl.load(inputs + token * GROUPS * GROUP + columns, present[:, None], 0.0)
    if gain is not None:
        x = product(x * inverse_rms(x, GROUPS * GROUP, EPS), tl.load(gain + columns, present[:, None], 0.0))
    store_quantized(x, planes, scales, token * GROUPS + groups, present)


@triton.jit
def inverse_rms(x: tl.tensor, WIDTH: tl.constexpr, EPS: tl.constexpr, AXIS: tl.constexpr = None) -> tl.tensor:
    mean_square = tl.sum(product(x, x), AXIS) / WIDTH + EPS
    return 1 / tl.sqrt_rn(mean_square)


@triton.jit
def store_quantized(x: tl.tensor, planes: tl.tensor, scales: tl.tensor, index: tl.tensor, present: tl.tensor) -> None:
    """Quantize and store. Each row of `x` is a group. `index` is its place among all tokens' groups."""
    sizes = tl.reshape(tl.abs(x), (x.shape[0] * 4, GROUP // 4))
    part_sums = tl.reshape(_fold(_fold(_fold(_fold(_fold(sizes))))), (x.shape[0], 4))
    largest = tl.max(part_sums, 1)
    finite = tl.sum(part_sums, 1) < float("inf")
    usable = finite & (largest > 1e-30)
    factor = tl.where(usable, tl.div_rn(PART_SUM, tl.where(usable, largest, 1.0)), 0.0)
    integers = nearest_integer(product(x, factor[:, None]))  # of no meaning where the scale is NaN
    high = (integers + 128) >> 8
    lows = planes + index[:, None] * 2 * GROUP + tl.arange(0, GROUP)[None, :]
    tl.store(lows, (integers - 256 * high).to(tl.int8), present[:, None])
    tl.store(lows + GROUP, high.to(tl.int8), present[:, None])
    scale = tl.where(finite, tl.div_rn(largest, PART_SUM), float("nan"))
    tl.store(scales + index, scale, present)


@triton.jit
def _fold(x: tl.tensor) -> tl.tensor:
    """Add each row's second half to its first. One longer sum would leave its order, and its bits, to the compiler."""
    return tl.sum(tl.reshape(x, (x.shape[0], 2, x.shape[1] // 2)), 1)
