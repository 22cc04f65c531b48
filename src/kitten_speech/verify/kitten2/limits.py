"""How fast this machine can read and multiply at all, with the kernel's own instructions and threads."""

import time
from collections.abc import Callable

import numpy as np

from kitten_speech.kernels import native

READ_BYTES = 1 << 29  # far more than any cache holds
READ_ITEM_BYTES = 1 << 20  # SWEPT in csrc/kernel.h
MULTIPLY_ITEMS = 4096
ROUNDS = 7


def _best_rate(run: Callable[[], int]) -> float:
    """Return the best rate of several runs. `run` returns how much work it did."""
    rates = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        rates.append(run() / (time.perf_counter() - start))
    return max(rates)


def measure(threads: int) -> dict[str, float]:
    """Measure bytes and operations a second. A multiply and its add are two operations."""
    kernel = native.library()
    runtime = native.runtime(threads)
    data = np.ones(READ_BYTES // 4, np.float32)
    out = np.zeros(MULTIPLY_ITEMS, np.float32)

    def read() -> int:
        items = READ_BYTES // READ_ITEM_BYTES
        return int(kernel.ks_measure_bandwidth(runtime, data.ctypes.data, out.ctypes.data, items))

    def multiply() -> int:
        return int(kernel.ks_measure_ops(runtime, data.ctypes.data, out.ctypes.data, MULTIPLY_ITEMS))

    return {"bytes": _best_rate(read), "operations": _best_rate(multiply)}
