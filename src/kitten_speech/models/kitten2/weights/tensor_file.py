"""Reads safetensors files as torch's tensors, in ways that leave it to us which of their pages stay in memory."""

import os
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from kitten_speech.hub.derived import derived
from kitten_speech.hub.tensor_file import DTYPES, map_arrays, read_places


def to_array(tensor: Tensor) -> np.ndarray:
    """Return the same memory as an array. bfloat16 becomes its bits."""
    return (tensor.view(torch.uint16) if tensor.dtype is torch.bfloat16 else tensor).numpy()


def to_tensor(array: np.ndarray) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor.view(torch.bfloat16) if tensor.dtype is torch.uint16 else tensor


def map_tensors(path: Path) -> dict[str, Tensor]:
    return {name: to_tensor(array) for name, array in map_arrays(path).items()}


def derived_tensors(slot: str, sources: Sequence[str], make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    arrays = derived(slot, sources, lambda: {name: to_array(tensor) for name, tensor in make().items()})
    return {name: to_tensor(array) for name, array in arrays.items()}


class FileRows:
    """A matrix whose rows are read when they are asked for. Mapped, each would stay in memory, with its neighbours."""

    device = torch.device("cpu")

    def __init__(self, path: Path, name: str) -> None:
        with path.open("rb") as file:
            place = read_places(file).get(name)
            if place is None or len(place.shape) != 2 or place.dtype not in DTYPES:
                raise ValueError(f"it has no matrix {name}")
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor).atexit = False  # an exit handler may still speak
        self._path = path
        self._place = place

    def __len__(self) -> int:
        return self._place.shape[0]

    def index_select(self, dim: int, index: Tensor) -> Tensor:
        """Read rows, as a tensor's method does for `dim` 0."""
        assert dim == 0
        rows: np.ndarray = np.empty((len(index), self._place.shape[1]), DTYPES[self._place.dtype])
        for number, row in zip(index.tolist(), rows, strict=True):
            if not 0 <= number < len(self):
                raise IndexError(f"there is no row {number} among {len(self)}")
            if os.preadv(self._descriptor, [row.data], self._place.start + number * row.nbytes) != row.nbytes:
                raise OSError(f"{self._path} has been cut short")
        return to_tensor(rows)
