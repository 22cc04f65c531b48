"""A stream's block-causal flow as CUDA graphs.

A graph takes two blocks of tokens, and a longer commit is several replays. All graphs read the finished blocks from one
set of buffers, which holds those of the stream that ran last. They differ in how much of it their attention covers.
"""

import math
import weakref
from collections.abc import Sequence
from functools import cached_property, partial

import torch
from torch import Tensor

from kitten_speech.core.job import Poll, never_cancelled
from kitten_speech.kernels.layers import IDENTITY, Activation
from kitten_speech.models.kitten2.codec import flow
from kitten_speech.models.kitten2.codec.base import BLOCK_TOKENS, FRAMES_PER_TOKEN, LOOKAHEAD, MELS
from kitten_speech.models.kitten2.codec.context import Context, FlowCache, finished_blocks
from kitten_speech.models.kitten2.codec.graphs import Capture, fill
from kitten_speech.models.kitten2.codec.layers import Array
from kitten_speech.models.kitten2.codec.precision import matmul_precision
from kitten_speech.models.kitten2.codec.torch_layers import Padding, TorchLayers, attention
from kitten_speech.models.kitten2.cuda.graph_pool import Work

REPLAY_TOKENS = 2 * BLOCK_TOKENS
ENCODER_TOKENS = REPLAY_TOKENS + LOOKAHEAD
REPLAY_FRAMES = FRAMES_PER_TOKEN * REPLAY_TOKENS


class CommitGraphs:
    """The graph follows from the number of finished blocks alone, so the bits do not depend on other streams."""

    def __init__(self, net: TorchLayers, buckets: Sequence[int], capture: Capture, *, tf32: bool) -> None:
        """`buckets` are the numbers of tokens that attention can cover, with those of the replay itself."""
        self._weights, self._buckets, self._capture, self._tf32 = net.weights, buckets, capture, tf32
        self._buffers = _Buffers(buckets[-1], net.device)
        self._graphs: dict[int, Work] = {}

    @torch.inference_mode()
    def capture_all(self) -> None:
        self._buffers.load(FlowCache())
        for size in reversed(self._buckets):
            self._graph(size, FlowCache())()  # a graph's first replay also uploads it

    def run(self, tokens: Tensor, voice: Tensor, noise: Tensor, poll: Poll, cache: FlowCache) -> Tensor:
        """Return the mel of the rows after the blocks in `cache`, and add the blocks that they finish to it."""
        mels = []
        for start in range(0, len(noise) // FRAMES_PER_TOKEN, REPLAY_TOKENS):
            poll()
            frames = slice(FRAMES_PER_TOKEN * start, FRAMES_PER_TOKEN * start + REPLAY_FRAMES)
            mels.append(self._replay(tokens[start : start + ENCODER_TOKENS], voice[frames], noise[frames], cache))
        return torch.cat(mels)

    @torch.inference_mode()
    def _replay(self, tokens: Tensor, voice: Tensor, noise: Tensor, cache: FlowCache) -> Tensor:
        buffers, new_blocks = self._buffers, finished_blocks(len(tokens), len(noise))
        buffers.set_inputs(tokens, voice, noise, new_blocks)
        buffers.load(cache)
        needed = BLOCK_TOKENS * cache.blocks + ENCODER_TOKENS
        self._graph(min(size for size in self._buckets if size >= needed), cache)()
        if new_blocks:
            buffers.save(cache, new_blocks)
        return buffers.mel[: len(noise)].clone()

    def _graph(self, size: int, loaded: FlowCache) -> Work:
        if size not in self._graphs:
            self._graphs[size] = self._capture(partial(self._run_network, size))
            self._buffers.load(loaded)  # again, since a capture first runs the network
        return self._graphs[size]

    def _run_network(self, size: int) -> None:
        buffers = self._buffers
        net = TorchLayers(self._weights, Padding(ENCODER_TOKENS, buffers.token_count), tf32=self._tf32)
        contexts = partial(_BufferedContext, net, buffers, size)
        with matmul_precision(tf32=False):
            mel = flow.network(net, buffers.tokens, buffers.voice, buffers.noise, never_cancelled, contexts)
        buffers.mel.copy_(mel)


class _Buffers:
    """The tensors at whose addresses the graphs read and write. The run before the first capture adds each layer's."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        self.capacity = capacity  # in tokens
        self.tokens = torch.zeros(ENCODER_TOKENS, dtype=torch.long, device=device)
        self.voice = torch.zeros(REPLAY_FRAMES, 2 * MELS, device=device)
        self.noise = torch.zeros(REPLAY_FRAMES, MELS, device=device)
        self.mel = torch.zeros_like(self.noise)
        # All in tokens: those of the encoder and of the estimator that are no padding, and the finished ones.
        self.token_count, self.mel_tokens = (torch.ones((), dtype=torch.long, device=device) for _ in range(2))
        self.earlier_tokens, self.finishing_tokens = (torch.zeros_like(self.token_count) for _ in range(2))
        self.keys_and_values: dict[str, _KeysAndValues] = {}
        self.last_rows: dict[str, Tensor] = {}

    def set_inputs(self, tokens: Tensor, voice: Tensor, noise: Tensor, new_blocks: int) -> None:
        fill((self.tokens, self.voice, self.noise), (tokens, voice, noise))
        self.token_count.fill_(len(tokens))
        self.mel_tokens.fill_(len(noise) // FRAMES_PER_TOKEN)
        self.finishing_tokens.fill_(BLOCK_TOKENS * new_blocks)

    def load(self, cache: FlowCache) -> None:
        self.earlier_tokens.fill_(BLOCK_TOKENS * cache.blocks)
        for key, layer in self.keys_and_values.items():
            layer.load(cache.keys_and_values.get(key, ()))
        for key, rows in self.last_rows.items():
            if cache.blocks:
                rows.copy_(cache.last_rows[key])
            else:
                rows.zero_()

    def save(self, cache: FlowCache, new_blocks: int) -> None:
        for key, layer in self.keys_and_values.items():
            cache.keys_and_values[key] = (*cache.keys_and_values.get(key, ()), layer.save(cache.blocks, new_blocks))
        cache.last_rows = {key: rows.clone() for key, rows in self.last_rows.items()}
        cache.blocks += new_blocks


class _KeysAndValues:
    """One attention layer's buffer: the finished blocks, the rows of the replay, and then zeros."""

    def __init__(self, rows: Tensor, block_rows: int, replay_rows: int) -> None:
        self.rows = rows
        self._block_rows, self._replay_rows = block_rows, replay_rows
        self._held: list[weakref.ref[Tensor]] = []  # the arrays of a FlowCache that the rows start with
        self._written_rows = len(rows)

    def load(self, earlier: Sequence[Tensor]) -> None:
        """Copy only the blocks that are not here yet. Streams in one voice share the first."""
        kept = 0
        while kept < min(len(earlier), len(self._held)) and self._held[kept]() is earlier[kept]:
            kept += 1
        start, end = (sum(map(len, arrays)) for arrays in (earlier[:kept], earlier))
        if start < end:
            torch.cat(list(earlier[kept:]), out=self._blocks(start, end))
        self._held = [weakref.ref(array) for array in earlier]

        written_rows = end * self._block_rows + self._replay_rows
        if written_rows < self._written_rows:  # a mask would not hide a NaN that another stream left there
            self.rows[written_rows : self._written_rows].zero_()
        self._written_rows = written_rows

    def save(self, first_block: int, count: int) -> Tensor:
        """Return a copy of the blocks that the replay has finished."""
        blocks = self._blocks(first_block, first_block + count).clone()
        self._held.append(weakref.ref(blocks))
        return blocks

    def _blocks(self, start: int, end: int) -> Tensor:
        return self.rows[start * self._block_rows : end * self._block_rows].view(end - start, self._block_rows, -1)


class _BufferedContext(Context):
    """Does what `CachedContext` does, with fixed shapes: every count is a tensor on the device."""

    def __init__(self, net: TorchLayers, buffers: _Buffers, size: int, name: str, rows_per_token: int) -> None:
        super().__init__(net)
        self._buffers, self._name, self._rows_per_token = buffers, name, rows_per_token
        self._key_rows, self._block_rows = size * rows_per_token, BLOCK_TOKENS * rows_per_token
        in_encoder = name in flow.ENCODER_PASSES
        self._real_rows = (buffers.token_count if in_encoder else buffers.mel_tokens) * rows_per_token
        self._own = torch.arange((ENCODER_TOKENS if in_encoder else REPLAY_TOKENS) * rows_per_token, device=net.device)
        self._earlier_rows = buffers.earlier_tokens * rows_per_token
        self._places = self._earlier_rows + self._own  # in the buffers of keys and values
        self._after_finished = buffers.finishing_tokens * rows_per_token + self._own

    def distances(self, rows: int) -> Array:
        return self._earlier_rows + self.net.count_down(rows - 1, 1 - self._key_rows)

    def convolve(self, name: str, x: Tensor, reach: int, activation: Activation = IDENTITY) -> Array:
        key, layers = f"{self._name} {name}", self._buffers.last_rows
        if key not in layers:
            layers[key] = x.new_zeros(reach, x.shape[1])
        extended = torch.cat([layers[key], x])
        # It starts `reach` rows early, so these are the last rows of the finished blocks.
        torch.index_select(extended, 0, self._after_finished[:reach], out=layers[key])
        return super().convolve(name, extended, reach, activation)[reach:]

    def attend(self, name: str, qkv: Tensor, relative: tuple[Tensor, Tensor] | None = None) -> Tensor:
        key, layers = f"{self._name} {name}", self._buffers.keys_and_values
        width = qkv.shape[1] // 3
        if key not in layers:
            rows = qkv.new_zeros(self._buffers.capacity * self._rows_per_token, 2 * width)
            layers[key] = _KeysAndValues(rows, self._block_rows, len(qkv))
        layers[key].rows.index_copy_(0, self._places, qkv[:, width:])
        keys, values = layers[key].rows[: self._key_rows].chunk(2, 1)
        return attention(qkv[:, :width], keys, values, self._bias, relative)

    @cached_property
    def _bias(self) -> Tensor:
        """Hide the padding from each row, and the keys after its own block."""
        block_ends = (self._own // self._block_rows + 1) * self._block_rows
        seen = self._earlier_rows + torch.minimum(block_ends, self._real_rows)
        hidden = torch.arange(self._key_rows, device=seen.device) >= seen[:, None]
        return torch.zeros(1, 1, *hidden.shape, device=seen.device).masked_fill_(hidden, -math.inf)
