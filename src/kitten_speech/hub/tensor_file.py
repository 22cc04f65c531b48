"""Maps a safetensors file, so that it is left to us which of its pages stay in memory."""

import json
import mmap
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

DTYPES = {
    "F64": np.float64,
    "F32": np.float32,
    "F16": np.float16,
    "BF16": np.uint16,  # its bits, since NumPy has no such type
    "I64": np.int64,
    "I32": np.int32,
    "I16": np.int16,
    "U16": np.uint16,
    "I8": np.int8,
    "U8": np.uint8,
    "BOOL": np.bool_,
}


@dataclass(frozen=True)
class Place:
    dtype: str
    shape: list[int]
    start: int  # in bytes, from the start of the file
    end: int


def read_places(file: BinaryIO) -> dict[str, Place]:
    header_bytes = int.from_bytes(file.read(8), "little")
    header = json.loads(file.read(header_bytes))
    header.pop("__metadata__", None)
    places = {}
    for name, entry in header.items():
        start, end = (8 + header_bytes + offset for offset in entry["data_offsets"])
        places[name] = Place(entry["dtype"], entry["shape"], start, end)
    return places


def map_arrays(path: Path) -> dict[str, np.ndarray]:
    """Return all of the file's arrays. A page comes into memory when it is first read."""
    with path.open("rb") as file:
        places = read_places(file)
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    data = np.frombuffer(mapping, np.uint8)
    return {name: data[at.start : at.end].view(DTYPES[at.dtype]).reshape(at.shape) for name, at in places.items()}
