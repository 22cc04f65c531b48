"""Reads kittenml's packed file straight into the kernel's tiles. No bf16 matrix is ever built."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from kitten_speech.errors import LoadError
from kitten_speech.hub.derived import derived
from kitten_speech.kernels import native
from kitten_speech.models.kitten2.lm.kernel import GROUP, FusedQwen3, KernelOps
from kitten_speech.models.kitten2.lm.qwen3 import EMBEDDING, Config, Qwen3
from kitten_speech.models.kitten2.weights.packed_file import FileRows, PackedFile

FORMAT = "kittenml-ternary-1.58"


@contextmanager
def open_packed(path: Path, config_path: Path) -> Iterator[tuple[Config, PackedFile]]:
    """Yield the config and the file. A ValueError in the block is put down to the file."""
    try:
        config = Config.parse(json.loads(config_path.read_bytes()))
        if config.head_dim != GROUP or config.num_attention_heads % config.num_key_value_heads:
            raise ValueError(f"its heads are not of size {GROUP}, evenly grouped")
        file = PackedFile(path)
        if (file.metadata.get("format"), file.metadata.get("group_size")) != (FORMAT, str(GROUP)):
            raise ValueError(f"it is not {FORMAT} in groups of {GROUP}")
        yield config, file
    except ValueError as error:
        raise LoadError(f"lm_decode ternary cannot read {path}: {error}. Fetch it again, or use eager.") from None


def load_packed(path: Path, config_path: Path, sources: Sequence[str], runtime: native.Runtime) -> FusedQwen3:
    """Load the language model onto the C kernel. `sources` identifies the two files to the cache."""
    with open_packed(path, config_path) as (config, file):
        ops, embedding = KernelOps(config, runtime), FileRows(file, EMBEDDING)

        def repack() -> dict[str, np.ndarray]:
            tiles = {}

            def matrix(names: list[str]) -> np.ndarray:
                tiles[names[0]] = ops.pack(file.matrices(names))
                return tiles[names[0]]

            Qwen3(config, ops, file.array, matrix, embedding)  # asks for each matrix in turn
            return tiles

        cached = derived(f"tiles {path.resolve()}", sources, repack)
        return FusedQwen3(config, ops, file.array, lambda names: cached[names[0]], embedding)
