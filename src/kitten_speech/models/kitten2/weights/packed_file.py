"""Reads kittenml's packed file of the language model. It is never mapped, so none of its pages stay in memory."""

import itertools
import math
import os
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from kitten_speech.hub.tensor_file import DTYPES, Place, read_places


class PackedFile:
    """Gives arrays as they are stored, and bfloat16 as its bits. A ValueError says what is wrong with the file."""

    def __init__(self, path: Path) -> None:
        try:
            with safe_open(path, "np") as checked:  # which tests that the header fits the file
                self.metadata: dict[str, str] = checked.metadata() or {}
        except SafetensorError as error:
            raise ValueError(str(error)) from None
        self._path = path
        with path.open("rb") as file:
            self._places = read_places(file)
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor).atexit = False  # an exit handler may still speak

    def array(self, name: str) -> np.ndarray:
        place = self.place(name)
        return self.read(place.start, place.shape, place.dtype)

    def matrices(self, names: Sequence[str]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each ternary matrix as its trits and its scales."""
        return [(self.array(f"{name}::codes"), self.array(f"{name}::scale")) for name in names]

    def place(self, name: str) -> Place:
        place = self._places.get(name)
        if place is None or place.dtype not in DTYPES:
            raise ValueError(f"it has no usable {name}")
        return place

    def read(self, start: int, shape: Sequence[int], dtype: str) -> np.ndarray:
        size = math.prod(shape) * np.dtype(DTYPES[dtype]).itemsize
        data = bytearray(os.pread(self._descriptor, size, start))
        if len(data) != size:
            raise OSError(f"{self._path} has been cut short")
        return np.frombuffer(data, DTYPES[dtype]).reshape(shape)


class FileRows:
    """A matrix whose rows are read when they are asked for."""

    def __init__(self, file: PackedFile, name: str) -> None:
        self._file, self._place = file, file.place(name)
        if len(self._place.shape) != 2:
            raise ValueError(f"its {name} is not a matrix")

    def __len__(self) -> int:
        return self._place.shape[0]

    def __getitem__(self, numbers: list[int]) -> np.ndarray:
        place = self._place
        rows: np.ndarray = np.empty((len(numbers), place.shape[1]), DTYPES[place.dtype])
        for _, run in itertools.groupby(enumerate(numbers), lambda entry: entry[1] - entry[0]):  # of neighbours
            (index, first), *others = run
            target = rows[index : index + 1 + len(others)]
            if first < 0 or first + len(target) > len(self):
                raise IndexError(f"there are {len(self)} rows, and not all of {first} to {first + len(others)}")
            target[:] = self._file.read(place.start + first * target[0].nbytes, target.shape, place.dtype)
        return rows
