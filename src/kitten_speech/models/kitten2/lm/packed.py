"""Reads kittenml's packed file straight into the kernel's tiles. No bf16 matrix is ever built."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open
from torch import Tensor

from kitten_speech.errors import LoadError
from kitten_speech.models.kitten2.lm.kernel import GROUP, FusedQwen3, KernelOps
from kitten_speech.models.kitten2.lm.qwen3 import EMBEDDING, Config, Qwen3
from kitten_speech.models.kitten2.weights.tensor_file import FileRows, derived_tensors

FORMAT = "kittenml-ternary-1.58"


@contextmanager
def open_packed(path: Path, config_path: Path) -> Iterator[tuple[Config, Callable[[str], Tensor]]]:
    """The config, and a function that reads a tensor by name. A ValueError in the block is put down to the file."""
    try:
        config = Config.parse(json.loads(config_path.read_bytes()))
        if config.head_dim != GROUP or config.num_attention_heads % config.num_key_value_heads:
            raise ValueError(f"its heads are not of size {GROUP}, evenly grouped")
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if (metadata.get("format"), metadata.get("group_size")) != (FORMAT, str(GROUP)):
                raise ValueError(f"it is not {FORMAT} in groups of {GROUP}")
            yield config, file.get_tensor
    except (SafetensorError, ValueError) as error:
        raise LoadError(f"lm_decode ternary cannot read {path}: {error}. Fetch it again, or use eager.") from None


def read_matrices(path: Path, names: list[str]) -> list[tuple[Tensor, Tensor]]:
    """Each one's trits and scales, from a mapping of their own, so that their pages leave memory when they do."""
    with safe_open(path, "pt") as file:
        return [(file.get_tensor(f"{name}::codes"), file.get_tensor(f"{name}::scale")) for name in names]


def load_packed(path: Path, config_path: Path, sources: Sequence[str]) -> FusedQwen3:
    """`sources` identifies the two files to the cache."""
    with open_packed(path, config_path) as (config, tensor):
        ops = KernelOps(config)
        tiles = derived_tensors(f"tiles {path.resolve()}", sources, lambda: _repack(path, config, ops))
        return FusedQwen3(config, ops, tensor, lambda names: tiles[names[0]], FileRows(path, EMBEDDING))


def _repack(path: Path, config: Config, ops: KernelOps) -> dict[str, Tensor]:
    tiles = {}

    def matrix(names: list[str]) -> Tensor:
        tiles[names[0]] = ops.pack(read_matrices(path, names))
        return tiles[names[0]]

    with safe_open(path, "pt") as file:
        Qwen3(config, ops, file.get_tensor, matrix)  # asks for each matrix in turn
    return tiles
