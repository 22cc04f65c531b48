"""Keeps torch's TF32 flags, which belong to the whole program, out of the tuned decoder's result."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

_lock = threading.Lock()
_users = 0  # two loaded models have a thread each, and only the last to leave may put the flags back
_changed: list[tuple[Any, str]] = []


@contextmanager
def default_precision(device: torch.device) -> Iterator[None]:
    """Inside the block the flags are as torch starts: matrix products are float32, and cuDNN may use TF32.

    In a program that has not set them, this changes nothing. A graph keeps the precision of its capture.
    """
    global _users
    if device.type != "cuda":
        yield
        return
    with _lock:
        _users += 1
        _set_tf32(torch.backends.cuda.matmul, allowed=False)
        _set_tf32(torch.backends.cudnn.conv, allowed=True)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while _changed and not _users:
                backend, precision = _changed.pop()
                backend.fp32_precision = precision


def _set_tf32(backend: Any, *, allowed: bool) -> None:
    if (backend.fp32_precision == "tf32") != allowed:
        _changed.append((backend, backend.fp32_precision))
        backend.fp32_precision = "tf32" if allowed else "ieee"
