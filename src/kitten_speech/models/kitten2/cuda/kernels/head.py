"""The last norm and the output head. cuBLAS would sum in another order for another number of tokens."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from kitten_speech.models.kitten2.cuda.kernels.quantize import inverse_rms

BLOCK_WEIGHTS = 16384  # for each program


def score(hidden: Tensor, gain: Tensor, eps: float, head: Tensor, out: Tensor) -> None:
    """Write each token's logits for the bfloat16 rows of `head`."""
    rows, width = head.shape
    block_width = triton.next_power_of_2(width)
    block_rows = max(BLOCK_WEIGHTS // block_width, 1)
    grid = (len(hidden), triton.cdiv(rows, block_rows))  # the tokens of a block run together, and share its read
    shape = (rows, width, block_rows, block_width)
    _score[grid](hidden, gain, head.view(torch.int16), out, *shape, eps, num_warps=8, enable_fp_fusion=False)


@triton.jit
def _score(
    hidden: tl.tensor,
    gain: tl.tensor,
    head: tl.tensor,
    out: tl.tensor,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_WIDTH: tl.constexpr,
    EPS: tl.constexpr,
) -> None:
    token = tl.program_id(0)
    rows = tl.program_id(1) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
    columns = tl.arange(0, BLOCK_WIDTH)
    bits = tl.load(head + rows[:, None] * WIDTH + columns[None, :], (rows < ROWS)[:, None] & (columns < WIDTH), 0)
    weights = (bits.to(tl.int32) << 16).to(tl.float32, bitcast=True)  # Triton's interpreter has no bfloat16
    x = tl.load(hidden + token * WIDTH + columns, columns < WIDTH, 0.0)
    x = x * inverse_rms(x, WIDTH, EPS) * tl.load(gain + columns, columns < WIDTH, 0.0)
    tl.store(out + token * ROWS + rows, tl.sum(weights * x[None, :], 1), rows < ROWS)
