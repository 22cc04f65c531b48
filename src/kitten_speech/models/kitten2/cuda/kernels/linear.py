"""The ternary matrix product. It has the C kernel's bits: exact integer sums, then float sums in the same order."""

import triton
import triton.language as tl
from torch import Tensor

from kitten_speech.models.kitten2.cuda import weights
from kitten_speech.models.kitten2.cuda.kernels.arithmetic import product, silu
from kitten_speech.models.kitten2.cuda.kernels.quantize import Quantized, store_quantized

GROUP = tl.constexpr(weights.GROUP)
TILE_ROWS = tl.constexpr(weights.TILE_ROWS)
TILE_BYTES = tl.constexpr(weights.TILE_BYTES)
ROW_BYTES = tl.constexpr(weights.ROW_BYTES)
CODE_BYTES = tl.constexpr(weights.CODE_BYTES)
BLOCK_TOKENS = tl.constexpr(16)
BLOCK_ROWS = 32  # few, so that even the smallest matrix has a program for every multiprocessor
GROUPS_IN_FLIGHT = tl.constexpr(5)
USE_ASSEMBLY = tl.constexpr(not triton.knobs.runtime.interpret)  # Triton's interpreter cannot run it
UNPACK_ASSEMBLY = tl.constexpr(
    tuple(f"shl.b32 $0, $1, {6 - 2 * part}; and.b32 $0, $0, 0xC0C0C0C0;" for part in range(4))
)


def linear(x: Quantized, matrix: Tensor, out: Tensor, *, add: bool = False) -> None:
    """Write the product to `out`, or add it."""
    tokens, groups = x.scales.shape
    rows = out.shape[1]
    _check_shape(matrix, rows, groups)
    grid = (triton.cdiv(tokens, BLOCK_TOKENS.value), rows // BLOCK_ROWS)
    _linear[grid](*x, matrix, out, tokens, rows, groups, BLOCK_ROWS, add, num_warps=2, enable_fp_fusion=False)


def swiglu(x: Quantized, gate_up: Tensor, out: Quantized) -> None:
    """Multiply by the gates' rows and the ups', and write their SwiGLU as the next linear layer's input."""
    tokens, groups = x.scales.shape
    out_groups = out.scales.shape[1]
    _check_shape(gate_up, 2 * out_groups * weights.GROUP, groups)
    grid = (triton.cdiv(tokens, BLOCK_TOKENS.value), out_groups)
    # With more warps a thread would load under four bytes of the inputs, which Triton does not fetch ahead.
    _swiglu[grid](*x, gate_up, *out, tokens, out_groups, groups, num_warps=4, enable_fp_fusion=False)


def _check_shape(matrix: Tensor, rows: int, groups: int) -> None:
    found_rows, columns = weights.matrix_shape(matrix)
    if (found_rows, columns) != (rows, groups * weights.GROUP) or rows % BLOCK_ROWS:
        raise ValueError(f"a matrix of {found_rows} by {columns} does not fit its layer")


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
    ADD: tl.constexpr,
) -> None:
    tokens = tl.program_id(0) * BLOCK_TOKENS + tl.arange(0, BLOCK_TOKENS)
    present = tokens < token_count
    rows = tl.program_id(1) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
    total = _multiply(planes, input_scales, matrix, tokens, present, rows, GROUPS)
    outputs = out + tokens[:, None] * ROWS + rows[None, :]
    if ADD:
        total += tl.load(outputs, present[:, None], 0.0)
    tl.store(outputs, total, present[:, None])


@triton.jit(do_not_specialize=["token_count"])
def _swiglu(
    planes: tl.tensor,
    input_scales: tl.tensor,
    gate_up: tl.tensor,
    out_planes: tl.tensor,
    out_scales: tl.tensor,
    token_count: int,
    OUT_GROUPS: tl.constexpr,
    GROUPS: tl.constexpr,
) -> None:
    """A program makes one group of the output, since a group is rounded as a whole."""
    tokens = tl.program_id(0) * BLOCK_TOKENS + tl.arange(0, BLOCK_TOKENS)
    present = tokens < token_count
    out_group = tl.program_id(1)
    index = tl.arange(0, 2 * GROUP)
    rows = (index // GROUP * OUT_GROUPS + out_group) * GROUP + index % GROUP  # its gates, and then its ups
    total = _multiply(planes, input_scales, gate_up, tokens, present, rows, GROUPS)
    gate, up = tl.split(tl.permute(tl.reshape(total, (BLOCK_TOKENS, 2, GROUP)), (0, 2, 1)))
    store_quantized(product(silu(gate), up), out_planes, out_scales, tokens * OUT_GROUPS + out_group, present)


@triton.jit
def _multiply(
    planes: tl.tensor,
    input_scales: tl.tensor,
    matrix: tl.tensor,
    tokens: tl.tensor,
    present: tl.tensor,
    rows: tl.tensor,
    GROUPS: tl.constexpr,
) -> tl.tensor:
    """Return the products as [tokens, rows].

    That way round, every GPU gets the same tensor-core instructions. With 64 rows or more on the left, sm_90 would not.
    """
    quarter = tl.arange(0, ROW_BYTES)

    # Each of these points to the first group.
    tiles = matrix + rows // TILE_ROWS * GROUPS * TILE_BYTES
    codes = tiles[None, :] + (rows % TILE_ROWS)[None, :] * ROW_BYTES + quarter[:, None]
    weight_scales = (tiles + CODE_BYTES).to(tl.pointer_type(tl.float32)) + rows % TILE_ROWS
    lows = planes + tokens[:, None] * GROUPS * 2 * GROUP + quarter[None, :]

    total = tl.zeros((BLOCK_TOKENS, rows.shape[0]), tl.float32)
    for group in tl.range(GROUPS, num_stages=GROUPS_IN_FLIGHT):
        packed = tl.load(codes + group * TILE_BYTES)
        low_sums = tl.zeros(total.shape, tl.int32)
        high_sums = tl.zeros(total.shape, tl.int32)
        for part in tl.static_range(4):
            signs = unpack(packed, part)
            inputs = lows + group * 2 * GROUP + part * ROW_BYTES
            low_sums = tl.dot(tl.load(inputs, present[:, None], 0), signs, low_sums, out_dtype=tl.int32)
            high_sums = tl.dot(tl.load(inputs + GROUP, present[:, None], 0), signs, high_sums, out_dtype=tl.int32)
        sums = (low_sums + 256 * high_sums) >> 6  # which undoes the factor of `unpack`
        weight_scale = tl.load(weight_scales + group * (TILE_BYTES // 4))
        input_scale = tl.load(input_scales + tokens * GROUPS + group, present, 0.0)
        total += product(sums.to(tl.float32), input_scale[:, None] * weight_scale[None, :])
    return total


@triton.jit
def unpack(packed: tl.tensor, PART: tl.constexpr) -> tl.tensor:
    """Move one code of each byte to its top, where as an int8 it is 64 times the weight.

    The assembly does four bytes at once, which Triton does not do by itself.
    """
    if USE_ASSEMBLY:
        return tl.inline_asm_elementwise(UNPACK_ASSEMBLY[PART], "=r,r", [packed], tl.int8, is_pure=True, pack=4)
    return ((packed << (6 - 2 * PART)) & 0xC0).to(tl.int8)
