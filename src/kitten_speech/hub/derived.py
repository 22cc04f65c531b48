"""Arrays made from the weights, kept in the disk cache and mapped from there."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from kitten_speech.hub.cache import cached
from kitten_speech.hub.tensor_file import map_arrays

CACHE_LINE = 64


def derived(slot: str, sources: Sequence[str], make: Callable[[], Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Return the arrays that `make` returns, now or in an earlier run. `slot` and `sources` are as for `cached`.

    They are always read back from the file, so that the first run computes with the same bytes as every later one.
    """

    def write(path: Path) -> None:
        arrays = {name: np.asarray(array, order="C") for name, array in make().items()}
        try:
            _save_aligned(arrays, path)
        except SafetensorError as error:  # its word for a full disk
            raise OSError(str(error)) from None

    with cached(slot, sources, write) as path:
        return map_arrays(path)


def _save_aligned(arrays: dict[str, np.ndarray], path: Path) -> None:
    """Start the arrays at a cache line, or the kernel's loads would straddle two. safetensors aligns to 8 bytes."""
    save_file(arrays, path, {"padding": ""})
    header_bytes = path.stat().st_size - sum(array.nbytes for array in arrays.values())
    if missing := -header_bytes % CACHE_LINE:
        save_file(arrays, path, {"padding": " " * missing})
