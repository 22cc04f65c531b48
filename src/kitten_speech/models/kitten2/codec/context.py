"""What the flow's rows see of those before them: nothing in a whole chunk, and in a stream the finished blocks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

from kitten_speech.kernels.layers import IDENTITY, Activation
from kitten_speech.models.kitten2.codec.base import BLOCK_TOKENS, FRAMES_PER_TOKEN
from kitten_speech.models.kitten2.codec.layers import Array, CodecLayers

ATTENTION, CONVOLUTION = "attention ", "convolution "  # start the names of a cache's arrays in a file


class Context:
    """Runs the layers that mix rows, in one pass of the flow. Here the rows are all there is, and attention is full."""

    earlier_rows = 0

    def __init__(self, net: CodecLayers) -> None:
        self.net = net

    def distances(self, rows: int) -> Array:
        """Return each distance from one of `rows` back to a key, the largest first."""
        return self.net.count_down(self.earlier_rows + rows - 1, 1 - rows)

    def convolve(self, name: str, x: Array, reach: int, activation: Activation = IDENTITY) -> Array:
        """Run a causal convolution, which sees `reach` rows back."""
        return self.net.convolve(name, x, activation, before=reach)

    def attend(self, name: str, qkv: Array, relative: tuple[Array, Array] | None = None) -> Array:
        return self.net.attend(qkv, relative)


Contexts = Callable[[str, int], Context]  # takes a pass's name, and how many rows it has for each token


@dataclass
class FlowCache:
    """All that later rows need of the finished blocks, by pass and layer. Its arrays never change."""

    blocks: int = 0
    keys_and_values: dict[str, tuple[Array, ...]] = field(default_factory=dict)  # each array has one block or more
    last_rows: dict[str, Array] = field(default_factory=dict)  # of each causal convolution's input

    def fork(self) -> "FlowCache":
        """Return a cache that shares these blocks, and goes on by itself."""
        return FlowCache(self.blocks, dict(self.keys_and_values), dict(self.last_rows))

    def arrays(self) -> dict[str, Array]:
        """Return the contents for a file. The blocks must have come from one run of the flow."""
        attention = {ATTENTION + key: only for key, (only,) in self.keys_and_values.items()}
        return attention | {CONVOLUTION + key: rows for key, rows in self.last_rows.items()}

    @classmethod
    def from_arrays(cls, blocks: int, arrays: Mapping[str, Array]) -> Self:
        cache = cls(blocks)
        for name, array in arrays.items():
            if name.startswith(ATTENTION):
                cache.keys_and_values[name.removeprefix(ATTENTION)] = (array,)
            else:
                cache.last_rows[name.removeprefix(CONVOLUTION)] = array
        return cache


def finished_blocks(tokens: int, frames: int) -> int:
    """Return how many blocks a run of the flow finishes. A chunk's last run has no look-ahead, and keeps none."""
    mel_tokens = frames // FRAMES_PER_TOKEN
    return mel_tokens // BLOCK_TOKENS if tokens > mel_tokens else 0


class CachedContext(Context):
    """The rows follow the blocks in `cache`, and attention is block-causal. The first `new_blocks` join the cache."""

    def __init__(self, net: CodecLayers, cache: FlowCache, new_blocks: int, name: str, rows_per_token: int) -> None:
        super().__init__(net)
        self._cache = cache
        self._new_blocks = new_blocks
        self._name = name
        self._block_rows = BLOCK_TOKENS * rows_per_token
        self.earlier_rows = cache.blocks * self._block_rows

    def convolve(self, name: str, x: Array, reach: int, activation: Activation = IDENTITY) -> Array:
        key, last_rows = f"{self._name} {name}", self._cache.last_rows
        extended = self.net.xp.concatenate([last_rows[key], x]) if self.earlier_rows else x
        if self._new_blocks:
            end = self._new_blocks * self._block_rows
            last_rows[key] = self.net.copy(x[end - reach : end])
        return super().convolve(name, extended, reach, activation)[-len(x) :]

    def attend(self, name: str, qkv: Array, relative: tuple[Array, Array] | None = None) -> Array:
        key = f"{self._name} {name}"
        earlier = self._cache.keys_and_values.get(key, ())
        attended, own = self.net.attend_blocks(qkv, self._block_rows, earlier, relative)
        if self._new_blocks:
            self._cache.keys_and_values[key] = (*earlier, self.net.copy(own[: self._new_blocks]))
        return attended
