"""Which tensors are on the device. The mark is on the storage, so that views and parameters share it."""

import os

import torch

CUDA, CPU = torch.device("cuda:0"), torch.device("cpu")


class Allocation:
    """The mark of a storage on the device. It counts the bytes for as long as the storage lives."""

    total = 0
    peak = 0

    def __init__(self, size):
        self.size = size
        # By stream, the number of its last operation that read this memory, and of the last of any that wrote to it.
        self.reads, self.write = {}, {}
        Allocation.total += size
        Allocation.peak = max(Allocation.peak, Allocation.total)

    def __del__(self):
        type(self).total -= self.size


def _outside_vmap(tensor):
    """Inside vmap a tensor has no storage of its own."""
    while torch._C._functorch.is_batchedtensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor


def on_device(tensor):
    tensor = _outside_vmap(tensor)
    return torch._C._has_storage(tensor) and hasattr(tensor.untyped_storage(), "allocation")


def allocations(values):
    """Those of the tensors on the device among `values`."""
    return [_outside_vmap(each).untyped_storage().allocation for each in tensors_in(values) if on_device(each)]


def put_on_device(tensor):
    if torch._C._has_storage(_outside_vmap(tensor)) and not on_device(tensor):
        storage = _outside_vmap(tensor).untyped_storage()
        storage.allocation = Allocation(storage.nbytes())
    return tensor


def names_cuda(device):
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError("CUDA error: invalid device ordinal")
    return device.type == "cuda"


def tensors_in(values):
    """The tensors among `values` and inside their lists, tuples and dicts."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)):
            found += tensors_in(value)
        elif isinstance(value, dict):
            found += tensors_in(value.values())
    return found


def free_and_total():
    """The machine's own memory, as on an integrated GPU."""
    page = os.sysconf("SC_PAGE_SIZE")
    return os.sysconf("SC_AVPHYS_PAGES") * page, os.sysconf("SC_PHYS_PAGES") * page


def reset_peak():
    Allocation.peak = Allocation.total
