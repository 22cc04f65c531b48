"""Reads kittenml's packed file straight into the kernel's tiles. No bf16 matrix is ever built."""

import json
from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError, safe_open
from torch import Tensor

from kitten_speech.engines.kitten2.derived import derived
from kitten_speech.engines.kitten2.lm.kernel import GROUP, FusedQwen3, KernelOps
from kitten_speech.engines.kitten2.lm.qwen3 import EMBEDDING, Config, Qwen3
from kitten_speech.engines.kitten2.tensor_file import FileRows
from kitten_speech.errors import LoadError

FORMAT = "kittenml-ternary-1.58"


def load_packed(path: Path, config_path: Path, sources: Sequence[str]) -> FusedQwen3:
    """`sources` identifies the two files to the cache."""
    try:
        config = Config.parse(json.loads(config_path.read_bytes()))
        ops = KernelOps(config)
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if (metadata.get("format"), metadata.get("group_size")) != (FORMAT, str(GROUP)):
                raise ValueError(f"it is not {FORMAT} in groups of {GROUP}")
            tiles = derived(f"tiles {path.resolve()}", sources, lambda: _repack(path, config, ops))
            return FusedQwen3(config, ops, file.get_tensor, lambda names: tiles[names[0]], FileRows(path, EMBEDDING))
    except (SafetensorError, ValueError) as error:
        raise LoadError(f"lm_decode ternary cannot read {path}: {error}. Fetch it again, or use eager.") from None


def _repack(path: Path, config: Config, ops: KernelOps) -> dict[str, Tensor]:
    tiles = {}

    def matrix(names: list[str]) -> Tensor:
        # A mapping of its own, so that the pages of these trits leave memory as soon as they are repacked.
        with safe_open(path, "pt") as file:
            parts = [(file.get_tensor(f"{name}::codes"), file.get_tensor(f"{name}::scale")) for name in names]
            tiles[names[0]] = ops.pack(parts)
        return tiles[names[0]]

    with safe_open(path, "pt") as file:
        Qwen3(config, ops, file.get_tensor, matrix)  # asks for each matrix in turn
    return tiles
