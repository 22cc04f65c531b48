"""Hands torch's tensors and threads to the C kernel, which trusts whatever it is given."""

import ctypes

import torch
from torch import Tensor

from kitten_speech.engines.kitten2 import native


def address(tensor: Tensor, dtype: torch.dtype, count: int) -> int:
    if tensor.dtype is not dtype or tensor.numel() != count or not tensor.is_contiguous() or not tensor.is_cpu:
        raise ValueError(f"the kernel needs {count} contiguous {dtype} values, not {tensor.dtype} {[*tensor.shape]}")
    return tensor.data_ptr()


def floats(tensor: Tensor, count: int) -> int:
    return address(tensor, torch.float32, count)


def runtime(isa: str | None) -> native.Runtime:
    """On torch's own OpenMP threads: a second pool would spin against them for the same cores."""
    entry = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    pool = ctypes.cast(entry, ctypes.c_void_p).value if entry else None
    return native.Runtime(native.choose_isa(isa), pool, torch.get_num_threads())
