"""Two ways to read a safetensors file that leave it to us which of its pages stay in memory."""

import json
import mmap
import os
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import torch
from torch import Tensor

DTYPES = {
    "F64": torch.float64,
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "I64": torch.int64,
    "I32": torch.int32,
    "I16": torch.int16,
    "I8": torch.int8,
    "U8": torch.uint8,
    "BOOL": torch.bool,
}
_mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()  # each lives as long as one of its tensors


@dataclass(frozen=True)
class _Place:
    dtype: str
    shape: list[int]
    start: int  # in bytes, from the start of the file
    end: int


def _places(file: BinaryIO) -> dict[str, _Place]:
    header_bytes = int.from_bytes(file.read(8), "little")
    header = json.loads(file.read(header_bytes))
    header.pop("__metadata__", None)
    places = {}
    for name, entry in header.items():
        start, end = (8 + header_bytes + offset for offset in entry["data_offsets"])
        places[name] = _Place(entry["dtype"], entry["shape"], start, end)
    return places


def map_tensors(path: Path) -> dict[str, Tensor]:
    """All of the file's tensors, for reading only: `release_mapped_pages` would undo a write."""
    with path.open("rb") as file:
        places = _places(file)
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    _mappings.add(mapping)
    data = torch.frombuffer(mapping, dtype=torch.uint8)
    tensors = {}
    for name, place in places.items():
        tensors[name] = data[place.start : place.end].view(DTYPES[place.dtype]).view(place.shape)
    return tensors


def release_mapped_pages() -> None:
    """Let go of the pages of all tensors from `map_tensors`. Each comes back from its file when it is next read."""
    for mapping in list(_mappings):
        mapping.madvise(mmap.MADV_DONTNEED)


class FileRows:
    """A matrix whose rows are read when they are asked for. Mapped, each would stay in memory, with its neighbours."""

    device = torch.device("cpu")

    def __init__(self, path: Path, name: str) -> None:
        with path.open("rb") as file:
            place = _places(file).get(name)
            if place is None or len(place.shape) != 2 or place.dtype not in DTYPES:
                raise ValueError(f"it has no matrix {name}")
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor).atexit = False  # an exit handler may still speak
        self._path, self._place = path, place

    def __len__(self) -> int:
        return self._place.shape[0]

    def index_select(self, dim: int, index: Tensor) -> Tensor:
        """As a tensor's, for `dim` 0 only."""
        assert dim == 0
        rows = torch.empty(len(index), self._place.shape[1], dtype=DTYPES[self._place.dtype])
        for number, row in zip(index.tolist(), rows.view(torch.uint8).numpy(), strict=True):
            if not 0 <= number < len(self):
                raise IndexError(f"there is no row {number} among {len(self)}")
            if os.preadv(self._descriptor, [row], self._place.start + number * row.nbytes) != row.nbytes:
                raise OSError(f"{self._path} has been cut short")
        return rows
