"""Arithmetic that rounds where the C kernel rounds, on every GPU."""

import triton
import triton.language as tl


@triton.jit
def product(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    """Multiply, and round before the result is added to anything.

    For sm_121, ptxas fuses `a * b + c` even with enable_fp_fusion=False. It cannot fuse an operation a second time.
    """
    return tl.fma(a, b, 0.0)


@triton.jit
def nearest_integer(x: tl.tensor) -> tl.tensor:
    """Round. Adding 1.5 * 2^23 leaves the integer in the low bits, with ties to even."""
    return (x + 12582912.0).to(tl.int32, bitcast=True) - 0x4B400000


@triton.jit
def silu(x: tl.tensor) -> tl.tensor:
    denominator = 1 + _exponential(-x)
    return tl.div_rn(x, denominator)


@triton.jit
def _exponential(x: tl.tensor) -> tl.tensor:
    """Follow `exponential` of csrc/vectors.h. The bits of tl.exp are the GPU's own."""
    x = tl.minimum(tl.maximum(x, -87.0), 87.0)
    exponent = nearest_integer(product(x, 1.44269504))
    n = exponent.to(tl.float32)
    r = x - product(n, 0.693359375) + product(n, 2.12194440e-4)
    series = 1 / 720 + product(r, 1 / 5040)
    series = 1 / 120 + product(r, series)
    series = 1 / 24 + product(r, series)
    series = 1 / 6 + product(r, series)
    series = 1 / 2 + product(r, series)
    series = 1 + product(r, series)
    series = 1 + product(r, series)
    return product(series, ((exponent + 127) << 23).to(tl.float32, bitcast=True))
