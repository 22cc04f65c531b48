"""Keeps torch's TF32 flag, which belongs to the whole program, out of the tuned decoder's result."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_lock = threading.Lock()
_users = 0  # two loaded models have a thread each, and only the last to leave may put the flag back
_changed: list[str] = []


@contextmanager
def default_precision(device: torch.device) -> Iterator[None]:
    """Inside the block matrix products are float32, as they are when torch starts.

    In a program that has not changed that, this changes nothing. A graph keeps the precision of its capture.
    """
    global _users
    if device.type != "cuda":
        yield
        return
    matmul = torch.backends.cuda.matmul
    with _lock:
        _users += 1
        if matmul.fp32_precision == "tf32":
            _changed.append(matmul.fp32_precision)
            matmul.fp32_precision = "ieee"
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while _changed and not _users:
                matmul.fp32_precision = _changed.pop()
