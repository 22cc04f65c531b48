"""A matrix product in float32. Unlike a BLAS's, it runs on the kernel's threads, and its bits never depend on them."""

import numpy as np

from kitten_speech.kernels import native


def matmul(runtime: native.Runtime, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return `left @ right`, for two float32 matrices. A column has the same bits whatever the other columns are."""
    left, right = (np.require(each, requirements=["C_CONTIGUOUS", "ALIGNED"]) for each in (left, right))
    (rows, inner), (_, columns) = left.shape, right.shape
    out = np.empty((rows, columns), np.float32)
    operands = native.floats(left, rows * inner), native.floats(right, inner * columns)
    native.library().ks_matmul(runtime, *operands, out.ctypes.data, rows, inner, columns)
    return out
