"""Hands torch's tensors and threads to the C kernel, which trusts whatever it is given."""

import ctypes

import torch
from torch import Tensor

from kitten_speech.kernels import native


def address(tensor: Tensor, dtype: torch.dtype, count: int) -> int:
    """The tensor's address. Raises ValueError unless `count` contiguous values of `dtype` lie there."""
    if tensor.dtype is not dtype or tensor.numel() != count or not tensor.is_contiguous() or not tensor.is_cpu:
        raise ValueError(f"the kernel needs {count} contiguous {dtype} values, not {tensor.dtype} {[*tensor.shape]}")
    return tensor.data_ptr()


def floats(tensor: Tensor, count: int) -> int:
    return address(tensor, torch.float32, count)


def runtime(isa: str | None) -> native.Runtime:
    """Run the kernel on torch's own OpenMP threads: a second pool would spin against them for the same cores."""
    openmp = ctypes.CDLL(torch._C.__file__)
    threads = torch.get_num_threads()
    if not hasattr(openmp, "GOMP_parallel"):
        return native.Runtime(native.choose_isa(isa), None, None, threads)
    parallel = ctypes.cast(openmp.GOMP_parallel, ctypes.c_void_p)
    barrier = ctypes.cast(openmp.GOMP_barrier, ctypes.c_void_p)
    return native.Runtime(native.choose_isa(isa), parallel, barrier, threads)
