"""Sets torch's TF32 flag for the tuned decoder. The flag belongs to the whole program, and so is put back at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_lock = threading.RLock()  # two loaded models have a thread each


@contextmanager
def matmul_precision(*, tf32: bool) -> Iterator[None]:
    """Make the GPU's matrix products in the block TF32 or float32. A graph keeps the precision of its capture.

    The block must not pause, or other code would find the flag changed.
    """
    matmul = torch.backends.cuda.matmul
    with _lock:
        before = matmul.fp32_precision
        if (before == "tf32") == tf32:
            yield
            return
        matmul.fp32_precision = "tf32" if tf32 else "ieee"
        try:
            yield
        finally:
            matmul.fp32_precision = before
