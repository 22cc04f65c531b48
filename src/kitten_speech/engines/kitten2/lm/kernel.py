"""Qwen3's arithmetic on the C kernel. C trusts its pointers, so shapes and types are checked here."""

import ctypes
from typing import Any

import torch
from torch import Tensor

from kitten_speech.engines.kitten2.lm import native
from kitten_speech.engines.kitten2.lm.qwen3 import Layer
from kitten_speech.errors import LoadError

GROUP = 128
ROWS = 16
TILE_BYTES = ROWS * (GROUP // 4 + 2)  # two bits a weight, and a bfloat16 scale a row
SLOT = GROUP + 2  # a head's int16 values, and their float32 scale


def _address(tensor: Tensor, dtype: torch.dtype, count: int) -> int:
    if tensor.dtype is not dtype or tensor.numel() != count or not tensor.is_contiguous() or not tensor.is_cpu:
        raise ValueError(f"the kernel needs {count} contiguous {dtype} values, not {tensor.dtype} {[*tensor.shape]}")
    return tensor.data_ptr()


def _floats(tensor: Tensor, count: int) -> int:
    return _address(tensor, torch.float32, count)


def _torch_pool() -> int | None:
    """The entry to torch's own OpenMP threads. A second pool would spin against them for the same cores."""
    entry = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return ctypes.cast(entry, ctypes.c_void_p).value if entry else None


class KernelOps:
    """Matrices are [rows / 16, columns / 128] tiles, and the cache is int16 with a scale per head and position."""

    dtype = torch.float32
    device = torch.device("cpu")

    def __init__(self, config: Any, isa: str | None = None) -> None:
        if config.head_dim != GROUP or config.num_attention_heads % config.num_key_value_heads:
            raise LoadError(f"lm_decode ternary needs heads of size {GROUP}, evenly grouped. Use lm_decode eager.")
        self._layers, self._eps = config.num_hidden_layers, config.rms_norm_eps
        self._heads, self._kv_heads = config.num_attention_heads, config.num_key_value_heads
        self._c = native.library()
        self.runtime = native.Runtime(native.choose_isa(isa), _torch_pool(), torch.get_num_threads())
        self._runtime = ctypes.addressof(self.runtime)

    def pack(self, parts: list[tuple[Tensor, Tensor]]) -> Tensor:
        """Matrices in kittenml's packing, as (trits, scales), stacked into one of ours."""
        groups = parts[0][1].shape[1]
        strips = [len(scales) // ROWS for _, scales in parts]
        tiles = torch.empty(sum(strips), groups, TILE_BYTES, dtype=torch.uint8)
        for (trits, scales), target in zip(parts, tiles.split(strips), strict=True):
            rows, columns = len(target) * ROWS, groups * GROUP
            source = _address(trits, torch.uint8, -(-rows * columns // 5))
            self._c.ks_pack(
                self._runtime, source, _address(scales, torch.bfloat16, rows * groups), target.data_ptr(), rows, columns
            )
        return tiles

    def new_cache(self, capacity: int) -> Tensor:
        # No slot is read before it is written, and untouched pages cost no memory.
        return torch.empty(self._layers, 2, self._kv_heads, capacity, SLOT, dtype=torch.int16)

    def norm(self, x: Tensor, gain: Tensor) -> Tensor:
        tokens, width = x.shape
        out = torch.empty_like(x)
        source = _floats(x, tokens * (width - width % GROUP))
        self._c.ks_norm(self._runtime, source, _floats(gain, width), out.data_ptr(), tokens, width, self._eps)
        return out

    def linear(self, x: Tensor, matrix: Tensor) -> Tensor:
        strips, groups, _ = matrix.shape
        tokens, rows, columns = x.shape[0], strips * ROWS, groups * GROUP
        tiles = _address(matrix, torch.uint8, strips * groups * TILE_BYTES)
        out = x.new_empty(tokens, rows)
        if self._c.ks_linear(self._runtime, _floats(x, tokens * columns), tiles, out.data_ptr(), tokens, rows, columns):
            raise MemoryError
        return out

    def attend(self, qkv: Tensor, layer: Layer, cache: Tensor, positions: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        tokens, capacity = qkv.shape[0], cache.shape[2]
        out = qkv.new_empty(tokens, self._heads * GROUP)
        outside = self._c.ks_attend(
            self._runtime,
            _floats(qkv, tokens * (self._heads + 2 * self._kv_heads) * GROUP),
            _floats(layer.q_gain, GROUP),
            _floats(layer.k_gain, GROUP),
            _floats(cos, tokens * GROUP // 2),
            _floats(sin, tokens * GROUP // 2),
            _address(positions, torch.int64, tokens),
            _address(cache, torch.int16, 2 * self._kv_heads * capacity * SLOT),
            out.data_ptr(),
            tokens,
            self._heads,
            self._kv_heads,
            capacity,
            self._eps,
        )
        if outside:
            raise IndexError(f"a position is outside the cache of {capacity}")
        return out

    def swiglu(self, gate_up: Tensor) -> Tensor:
        tokens, width = gate_up.shape[0], gate_up.shape[1] // 2
        out = gate_up.new_empty(tokens, width)
        self._c.ks_swiglu(self._runtime, _floats(gate_up, 2 * tokens * width), out.data_ptr(), tokens, width)
        return out

    def head(self, x: Tensor, rows: Tensor) -> Tensor:
        count, width = rows.shape
        out = x.new_empty(count)
        source, weights = _floats(x, width - width % GROUP), _address(rows, torch.bfloat16, count * width)
        self._c.ks_head(self._runtime, source, weights, out.data_ptr(), count, width)
        return out
