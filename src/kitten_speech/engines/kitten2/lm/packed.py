"""Reads kittenml's packed file straight into the kernel's tiles. No bf16 matrix is ever built."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor

from kitten_speech.engines.kitten2.lm.kernel import GROUP, KernelOps
from kitten_speech.engines.kitten2.lm.qwen3 import Qwen3
from kitten_speech.errors import LoadError

FORMAT = "kittenml-ternary-1.58"


def load_packed(path: Path, config: Any, isa: str | None = None) -> Qwen3:
    ops = KernelOps(config, isa)

    def matrix(names: list[str]) -> Tensor:
        # A mapping of its own, so that the pages of these trits leave memory as soon as they are repacked.
        with safe_open(path, "pt") as file:
            return ops.pack([(file.get_tensor(f"{name}::codes"), file.get_tensor(f"{name}::scale")) for name in names])

    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if (metadata.get("format"), metadata.get("group_size")) != (FORMAT, str(GROUP)):
                raise ValueError(f"it is not {FORMAT} in groups of {GROUP}")
            return Qwen3(config, ops, file.get_tensor, matrix)
    except (SafetensorError, ValueError) as error:
        raise LoadError(f"lm_decode ternary cannot read {path}: {error}. Fetch it again, or use eager.") from None
