"""Tensors made from the weights, kept in the disk cache and mapped from there."""

from collections.abc import Callable, Sequence
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from kitten_speech.hub.cache import cached
from kitten_speech.models.kitten2.weights.tensor_file import map_tensors

CACHE_LINE = 64


def _save_aligned(tensors: dict[str, Tensor], path: Path) -> None:
    """Start the tensors at a cache line, or the kernel's loads would straddle two. safetensors aligns to 8 bytes."""
    save_file(tensors, path, {"padding": ""})
    header_bytes = path.stat().st_size - sum(tensor.nbytes for tensor in tensors.values())
    if missing := -header_bytes % CACHE_LINE:
        save_file(tensors, path, {"padding": " " * missing})


def derived(slot: str, sources: Sequence[str], make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """The tensors that `make` returns, now or in an earlier run. `slot` and `sources` are as for `cached`.

    They are always read back from the file, so that the first run computes with the same bytes as every later one.
    """

    def write(path: Path) -> None:
        tensors = {name: tensor.contiguous() for name, tensor in make().items()}
        try:
            _save_aligned(tensors, path)
        except SafetensorError as error:  # its word for a full disk
            raise OSError(str(error)) from None

    with cached(slot, sources, write) as path:
        return map_tensors(path)
