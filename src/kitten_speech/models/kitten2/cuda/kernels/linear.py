"""The ternary matrix product. It has the C kernel's bits: exact integer sums, then float sums in the same order."""

import triton
import triton.language as tl
from torch import Tensor

from kitten_speech.models.kitten2.cuda import weights
from kitten_speech.models.kitten2.cuda.kernels.quantize import Quantized

GROUP = tl.constexpr(weights.GROUP)
TILE_ROWS = tl.constexpr(weights.TILE_ROWS)
TILE_BYTES = tl.constexpr(weights.TILE_BYTES)
ROW_BYTES = tl.constexpr(weights.ROW_BYTES)
CODE_BYTES = tl.constexpr(weights.CODE_BYTES)
BLOCK_TOKENS = 16
BLOCK_ROWS = 32  # few, so that even the smallest matrix has a program for every multiprocessor
GROUPS_IN_FLIGHT = tl.constexpr(5)


def linear(x: Quantized, matrix: Tensor, out: Tensor, *, add: bool = False) -> None:
    """Write the product to `out`, or add it."""
    tokens, groups = x.scales.shape
    rows, columns = weights.matrix_shape(matrix)
    if (rows, columns) != (out.shape[1], groups * weights.GROUP) or rows % BLOCK_ROWS:
        raise ValueError(f"a matrix of {rows} by {columns} does not fit its layer")
    grid = (triton.cdiv(tokens, BLOCK_TOKENS), rows // BLOCK_ROWS)
    shape = (rows, groups, BLOCK_ROWS, BLOCK_TOKENS)
    _linear[grid](*x, matrix, out, tokens, *shape, add, num_warps=2, enable_fp_fusion=False)


@triton.jit(do_not_specialize=["token_count"])
def _linear(
    planes: tl.tensor,
    input_scales: tl.tensor,
    matrix: tl.tensor,
    out: tl.tensor,
    token_count: int,
    ROWS: tl.constexpr,
    GROUPS: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_TOKENS: tl.constexpr,
    ADD: tl.constexpr,
) -> None:
    tokens = tl.program_id(0) * BLOCK_TOKENS + tl.arange(0, BLOCK_TOKENS)
    rows = tl.program_id(1) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
    present = tokens < token_count
    quarter = tl.arange(0, ROW_BYTES)

    # Each of these points to the first group.
    tiles = matrix + rows // TILE_ROWS * GROUPS * TILE_BYTES
    codes = tiles[:, None] + (rows % TILE_ROWS)[:, None] * ROW_BYTES + quarter[None, :]
    weight_scales = (tiles + CODE_BYTES).to(tl.pointer_type(tl.float32)) + rows % TILE_ROWS
    lows = planes + tokens[None, :] * GROUPS * 2 * GROUP + quarter[:, None]

    total = tl.zeros((BLOCK_ROWS, BLOCK_TOKENS), tl.float32)
    for group in tl.range(GROUPS, num_stages=GROUPS_IN_FLIGHT):
        packed = tl.load(codes + group * TILE_BYTES)
        low_sums = tl.zeros((BLOCK_ROWS, BLOCK_TOKENS), tl.int32)
        high_sums = tl.zeros((BLOCK_ROWS, BLOCK_TOKENS), tl.int32)
        for part in tl.static_range(4):
            signs = ((packed >> 2 * part) & 3).to(tl.int8) - 1
            inputs = lows + group * 2 * GROUP + part * ROW_BYTES
            low_sums = tl.dot(signs, tl.load(inputs, present[None, :], 0), low_sums, out_dtype=tl.int32)
            high_sums = tl.dot(signs, tl.load(inputs + GROUP, present[None, :], 0), high_sums, out_dtype=tl.int32)
        weight_scale = tl.load(weight_scales + group * (TILE_BYTES // 4))
        input_scale = tl.load(input_scales + tokens * GROUPS + group, present, 0.0)
        total += (low_sums + 256 * high_sums).to(tl.float32) * (weight_scale[:, None] * input_scale[None, :])

    outputs = out + tokens[None, :] * ROWS + rows[:, None]
    if ADD:
        total += tl.load(outputs, present[None, :], 0.0)
    tl.store(outputs, total, present[None, :])
