"""The GPU's layout of a ternary matrix, and plain torch's arithmetic on it.

A matrix is [rows / TILE_ROWS, columns / GROUP] tiles. A tile has ROW_BYTES of codes for each row, and then each row's
float32 scale. A code is a weight in two bits, so -1 is 3. Byte j of a row holds the codes of inputs j, j + 32, j + 64
and j + 96, from its low bits up, so that one shift of all the bytes gives 32 neighbouring inputs.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from kitten_speech.models.kitten2.lm.dense import DenseOps

GROUP = 128
TILE_ROWS = 32
ROW_BYTES = GROUP // 4
CODE_BYTES = TILE_ROWS * ROW_BYTES
TILE_BYTES = CODE_BYTES + TILE_ROWS * 4
TRITS_PER_BYTE = 5


def matrix_shape(matrix: Tensor) -> tuple[int, int]:
    """Return the rows and columns of the weights that these tiles hold."""
    return matrix.shape[0] * TILE_ROWS, matrix.shape[1] * GROUP


def repack(trits: Tensor, scales: Tensor) -> Tensor:
    """Repack from kittenml's packing: base-3 digits, row after row, and scales of [rows, groups]."""
    rows, groups = scales.shape
    count = rows * groups * GROUP
    packed_bytes = math.ceil(count / TRITS_PER_BYTE)
    if rows % TILE_ROWS or trits.dtype != torch.uint8 or trits.shape != (packed_bytes,):
        raise ValueError(f"a matrix of {rows} rows has codes of shape {list(trits.shape)}")
    digits = torch.stack([trits // 3**place % 3 for place in range(TRITS_PER_BYTE)], 1)
    return pack(digits.flatten()[:count].view(rows, groups, GROUP), scales)


def pack(digits: Tensor, scales: Tensor) -> Tensor:
    """Pack from each weight plus one, as uint8 of [rows, groups, GROUP], and scales of [rows, groups]."""
    first, second, third, fourth = ((digits + 3) & 3).split(ROW_BYTES, 2)
    code_bytes = first | second << 2 | third << 4 | fourth << 6
    scale_bytes = scales.float()[..., None].contiguous().view(torch.uint8)
    return torch.cat([_by_tile(code_bytes), _by_tile(scale_bytes)], 2)


def unpack(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weights -1, 0 and 1 as float32 of [rows, groups, GROUP], and their scales of [rows, groups]."""
    code_bytes, scale_bytes = _by_row(matrix[..., :CODE_BYTES]), _by_row(matrix[..., CODE_BYTES:])
    signs = torch.cat([(code_bytes << shift).view(torch.int8) >> 6 for shift in (6, 4, 2, 0)], 2)
    return signs.float(), scale_bytes.contiguous().view(torch.float32)[..., 0]


def _by_tile(by_row: Tensor) -> Tensor:
    return torch.unflatten(by_row, 0, (-1, TILE_ROWS)).transpose(1, 2).flatten(2)


def _by_row(by_tile: Tensor) -> Tensor:
    return torch.unflatten(by_tile, 2, (TILE_ROWS, -1)).transpose(1, 2).flatten(0, 1)


class UnpackingOps(DenseOps):
    """What the kernels are checked against. A matrix is dense only while it is multiplied."""

    def linear(self, x: Tensor, matrix: Tensor) -> Tensor:
        weights, scales = unpack(matrix)
        return functional.linear(x, weights.mul_(scales[..., None]).flatten(1))

    def head(self, x: Tensor, rows: Tensor) -> Tensor:
        return functional.linear(x, rows.float())
