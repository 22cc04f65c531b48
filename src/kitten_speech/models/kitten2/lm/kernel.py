"""Qwen3's arithmetic on the C kernel. C trusts its pointers, so shapes and types are checked here."""

import contextlib
import math
import mmap
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from kitten_speech.errors import LoadError
from kitten_speech.kernels import native
from kitten_speech.models.kitten2.lm.qwen3 import Config, Layer, Qwen3
from kitten_speech.models.kitten2.weights.tensor_file import FileRows, to_array

GROUP = 128  # the inputs that share a scale, and also the size of an attention head
ROWS = 128  # the outputs of a tile
TRITS_PER_BYTE = 5  # in kittenml's packing
TILE_BYTES = ROWS * (GROUP // 4 + 2)  # two bits a weight, and a bfloat16 scale a row
SLOT = GROUP + 2  # a head's int16 values, and their float32 scale


def address(tensor: Tensor, dtype: type[np.generic], count: int) -> int:
    return native.address(to_array(tensor), dtype, count)


def floats(tensor: Tensor, count: int) -> int:
    return address(tensor, np.float32, count)


class KVCache:
    """One sequence's keys and values: its voice's prefix, which it only reads, and room for its own positions.

    Both are [layers, 2, KV heads, positions, SLOT].
    """

    def __init__(self, config: Config, prefix: Tensor | None, own_length: int) -> None:
        layers, kv_heads = config.num_hidden_layers, config.num_key_value_heads
        shape = (layers, 2, kv_heads, own_length, SLOT)
        # A mapping of its own costs memory only where it is written, and all of it returns to the system at once.
        memory = mmap.mmap(-1, math.prod(shape) * torch.int16.itemsize, mmap.MAP_PRIVATE)
        if hasattr(mmap, "MADV_NOHUGEPAGE"):
            with contextlib.suppress(OSError):  # a kernel without huge pages
                memory.madvise(mmap.MADV_NOHUGEPAGE)
        self.own = torch.frombuffer(memory, dtype=torch.int16).view(shape)
        self.prefix = self.own.new_empty(layers, 2, kv_heads, 0, SLOT) if prefix is None else prefix
        self.prefix_length = self.prefix.shape[3]
        self.position_bytes = self.own.nbytes // own_length
        prefix_address = address(self.prefix, np.int16, layers * 2 * kv_heads * self.prefix_length * SLOT)
        self.pointers = native.Cache(prefix_address, self.prefix_length, self.own.data_ptr(), own_length)


KernelCache = Sequence[KVCache]  # one for each row of tokens, or one for all of them


def matrix_shape(matrix: Tensor) -> tuple[int, int]:
    """The rows and columns of the weights that these tiles hold."""
    return matrix.shape[0] * ROWS, matrix.shape[1] * GROUP


def _tiles(matrix: Tensor, rows: int, columns: int) -> int:
    return address(matrix, np.uint8, rows * columns * TILE_BYTES // (ROWS * GROUP))


def _whole_groups(x: Tensor, tokens: int, width: int) -> int:
    """The address of `x`. Raises ValueError unless `width` is a multiple of GROUP."""
    return floats(x, tokens * (width - width % GROUP))


def _batch(tokens: int, cache: KernelCache, positions: Tensor, cos: Tensor, sin: Tensor) -> native.Batch:
    if len(cache) == 1:
        cache = [cache[0]] * tokens
    elif len(cache) != tokens:
        raise ValueError(f"the kernel needs 1 or {tokens} caches, not {len(cache)}")
    caches = (native.Cache * tokens)(*(each.pointers for each in cache))
    angles = tokens * GROUP // 2
    return native.Batch(tokens, address(positions, np.int64, tokens), caches, floats(cos, angles), floats(sin, angles))


class KernelOps:
    """Matrices are [rows / 128, columns / 128] tiles, and the cache is int16 with a scale per head and position."""

    dtype = torch.float32
    device = torch.device("cpu")

    def __init__(self, config: Config, isa: str | None = None) -> None:
        if config.head_dim != GROUP or config.num_attention_heads % config.num_key_value_heads:
            raise LoadError(f"lm_decode ternary needs heads of size {GROUP}, evenly grouped. Use lm_decode eager.")
        self._eps = config.rms_norm_eps
        self._heads, self._kv_heads = config.num_attention_heads, config.num_key_value_heads
        self._c = native.library()
        self.runtime = native.runtime(torch.get_num_threads(), isa)

    def pack(self, parts: list[tuple[Tensor, Tensor]]) -> Tensor:
        """Matrices in kittenml's packing, as (trits, scales), stacked into one of ours."""
        _, first_scales = parts[0]
        groups = first_scales.shape[1]
        tile_rows = [len(scales) // ROWS for _, scales in parts]
        tiles = torch.empty(sum(tile_rows), groups, TILE_BYTES, dtype=torch.uint8)
        for (trits, scales), target in zip(parts, tiles.split(tile_rows), strict=True):
            rows, columns = len(target) * ROWS, groups * GROUP
            trits_address = address(trits, np.uint8, math.ceil(rows * columns / TRITS_PER_BYTE))
            scales_address = address(scales, np.uint16, rows * groups)
            self._c.ks_pack(self.runtime, trits_address, scales_address, target.data_ptr(), rows, columns)
        return tiles

    def norm(self, x: Tensor, gain: Tensor) -> Tensor:
        tokens, width = x.shape
        out = torch.empty_like(x)
        source = _whole_groups(x, tokens, width)
        self._c.ks_norm(self.runtime, source, floats(gain, width), out.data_ptr(), tokens, width, self._eps)
        return out

    def linear(self, x: Tensor, matrix: Tensor) -> Tensor:
        tokens = x.shape[0]
        rows, columns = matrix_shape(matrix)
        tiles = _tiles(matrix, rows, columns)
        out = x.new_empty(tokens, rows)
        source = floats(x, tokens * columns)
        native.check(self._c.ks_linear(self.runtime, source, tiles, out.data_ptr(), tokens, rows, columns))
        return out

    def attend(
        self, qkv: Tensor, layer: Layer, cache: KernelCache, positions: Tensor, cos: Tensor, sin: Tensor
    ) -> Tensor:
        tokens = qkv.shape[0]
        out = qkv.new_empty(tokens, self._heads * GROUP)
        status = self._c.ks_attend(
            self.runtime,
            floats(qkv, tokens * (self._heads + 2 * self._kv_heads) * GROUP),
            floats(layer.q_gain, GROUP),
            floats(layer.k_gain, GROUP),
            _batch(tokens, cache, positions, cos, sin),
            out.data_ptr(),
            layer.index,
            self._heads,
            self._kv_heads,
            self._eps,
        )
        native.check(status)
        return out

    def swiglu(self, gate_up: Tensor) -> Tensor:
        tokens, width = gate_up.shape[0], gate_up.shape[1] // 2
        out = gate_up.new_empty(tokens, width)
        self._c.ks_swiglu(self.runtime, floats(gate_up, 2 * tokens * width), out.data_ptr(), tokens, width)
        return out

    def head(self, x: Tensor, rows: Tensor) -> Tensor:
        tokens = x.shape[0]
        count, width = rows.shape
        out = x.new_empty(tokens, count)
        source = _whole_groups(x, tokens, width)
        weights = address(rows, np.uint16, count * width)
        self._c.ks_head(self.runtime, source, weights, out.data_ptr(), tokens, count, width)
        return out


class FusedQwen3(Qwen3[KernelCache]):
    """All layers in one call into C. Its bits are those of `Qwen3.forward` on the same `KernelOps`."""

    def __init__(
        self,
        config: Config,
        ops: KernelOps,
        tensor: Callable[[str], Tensor],
        matrix: Callable[[list[str]], Tensor],
        embedding: FileRows,
    ) -> None:
        super().__init__(config, ops, tensor, matrix, embedding)
        hidden, mlp = matrix_shape(self.layers[0].down)
        heads, kv_heads = config.num_attention_heads, config.num_key_value_heads

        def pointers(layer: Layer) -> native.Layer:
            return native.Layer(
                attention_gain=floats(layer.attention_gain, hidden),
                q_gain=floats(layer.q_gain, GROUP),
                k_gain=floats(layer.k_gain, GROUP),
                mlp_gain=floats(layer.mlp_gain, hidden),
                qkv=_tiles(layer.qkv, (heads + 2 * kv_heads) * GROUP, hidden),
                out=_tiles(layer.out, hidden, heads * GROUP),
                gate_up=_tiles(layer.gate_up, 2 * mlp, hidden),
                down=_tiles(layer.down, hidden, mlp),
            )

        layers = (native.Layer * len(self.layers))(*map(pointers, self.layers))
        self._model = native.Model(layers, len(layers), hidden, mlp, heads, kv_heads, config.rms_norm_eps)
        self.runtime = ops.runtime

    def forward(self, x: Tensor, positions: Tensor, cache: KernelCache) -> Tensor:
        x = x.clone()  # the kernel works in place
        cos, sin = self.rotation(positions)
        batch = _batch(len(x), cache, positions, cos, sin)
        status = native.library().ks_forward(
            self.runtime,
            self._model,
            batch,
            floats(x, len(x) * self._model.hidden),
        )
        native.check(status)
        return x
