"""How fast this machine can read and multiply at all, with the kernel's own instructions and threads."""

import ctypes
import time
from collections.abc import Callable

import torch

from kitten_speech.engines.kitten2 import native
from kitten_speech.engines.kitten2.pointers import runtime

SWEEP_BYTES = 1 << 29  # far more than any cache holds
SWEEP_ITEMS = SWEEP_BYTES >> 20
SPIN_ITEMS = 4096


def _best(run: Callable[[], int]) -> float:
    rates = []
    for _ in range(7):
        start = time.perf_counter()
        rates.append(run() / (time.perf_counter() - start))
    return max(rates)


def measure() -> dict[str, float]:
    """Bytes and operations a second. A multiply and its add are two operations."""
    kernel, pool = native.library(), runtime(None)
    data, out = torch.ones(SWEEP_BYTES // 4), torch.zeros(SPIN_ITEMS)
    return {
        "bytes": _best(lambda: kernel.ks_sweep(ctypes.addressof(pool), data.data_ptr(), out.data_ptr(), SWEEP_ITEMS)),
        "operations": _best(
            lambda: kernel.ks_spin(ctypes.addressof(pool), data.data_ptr(), out.data_ptr(), SPIN_ITEMS)
        ),
    }
