"""Causal attention over paged keys and values. It reads only the positions before each token's own.

A step has too few tokens to fill a GPU, so its pages are dealt out to STEP_SPLITS programs, and a second launch merges
their sums. Page p goes to split p % STEP_SPLITS in any batch, which keeps the order of the sums.
"""

import math
from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from kitten_speech.models.kitten2.cuda import pages
from kitten_speech.models.kitten2.cuda.kernels.arithmetic import nearest_integer
from kitten_speech.models.kitten2.cuda.kernels.quantize import Quantized, inverse_rms, store_quantized
from kitten_speech.models.kitten2.lm.qwen3 import Config, Layer

HEAD_SIZE = tl.constexpr(pages.HEAD_SIZE)
PAGE_POSITIONS = tl.constexpr(pages.PAGE_POSITIONS)
VALUE_BYTES = tl.constexpr(pages.VALUE_BYTES)
BLOCK_BYTES = tl.constexpr(pages.BLOCK_BYTES)
SCORE_SCALE = tl.constexpr(pages.HEAD_SIZE**-0.5)
STEP_SPLITS = 8
# A split leaves its weighted values, its top score and its mass, padded to a multiple of 16 bytes.
PARTIAL_FLOATS = tl.constexpr(pages.HEAD_SIZE + 4)


class Places(NamedTuple):
    """Where each token stands."""

    positions: Tensor
    cos: Tensor
    sin: Tensor
    tables: Tensor  # of its sequence's pages. One row serves all tokens


def attend(qkv: Tensor, layer: Layer[Tensor], places: Places, config: Config, out: Quantized) -> None:
    """Store each token's key and value, and write what it attends to as the next linear layer's input."""
    tokens = len(qkv)
    heads = config.num_attention_heads
    kv_heads = config.num_key_value_heads
    # A prompt's tokens read each other's keys, so all are stored first. A step's tokens are of different sequences.
    is_prompt = len(places.tables) < tokens
    table_stride = 0 if is_prompt else places.tables.stride(0)
    common = (qkv, layer.k_gain, *places, table_stride, layer.index, heads, kv_heads, config.rms_norm_eps)
    block_heads = math.gcd(heads // kv_heads, 2)  # these share one read of the keys and values
    if is_prompt:
        _store[(tokens, kv_heads)](*common, num_warps=1)
        _attend[(tokens, heads // block_heads)](*common, layer.q_gain, *out, None, block_heads, 1, num_warps=8)
    else:
        partials = qkv.new_empty(tokens, heads, STEP_SPLITS, PARTIAL_FLOATS.value)
        grid = (tokens, heads // block_heads, STEP_SPLITS)
        _attend[grid](*common, layer.q_gain, *out, partials, block_heads, STEP_SPLITS, num_warps=8)
        _merge[(tokens * heads,)](partials, *out, STEP_SPLITS, num_warps=4)


@triton.jit(do_not_specialize=["table_stride", "layer"])
def _store(
    qkv: tl.tensor,
    k_gain: tl.tensor,
    positions: tl.tensor,
    cos: tl.tensor,
    sin: tl.tensor,
    tables: tl.tensor,
    table_stride: int,
    layer: int,
    HEADS: tl.constexpr,
    KV_HEADS: tl.constexpr,
    EPS: tl.constexpr,
) -> None:
    token = tl.program_id(0)
    kv_head = tl.program_id(1)
    key, value = _key_and_value(qkv, k_gain, cos, sin, token, kv_head, HEADS, KV_HEADS, EPS)
    position = tl.load(positions + token).to(tl.int32)
    _store_pair(key, value, tables + token * table_stride, layer * KV_HEADS + kv_head, position)


@triton.jit(do_not_specialize=["table_stride", "layer"])
def _attend(
    qkv: tl.tensor,
    k_gain: tl.tensor,
    positions: tl.tensor,
    cos: tl.tensor,
    sin: tl.tensor,
    tables: tl.tensor,
    table_stride: int,
    layer: int,
    HEADS: tl.constexpr,
    KV_HEADS: tl.constexpr,
    EPS: tl.constexpr,
    q_gain: tl.tensor,
    planes: tl.tensor,
    scales: tl.tensor,
    partials: tl.tensor,
    BLOCK_HEADS: tl.constexpr,
    SPLITS: tl.constexpr,
) -> None:
    """A prompt has one split, which writes the result. A step's splits write `partials`, for `_merge`."""
    token = tl.program_id(0)
    first_head = tl.program_id(1) * BLOCK_HEADS
    split = tl.program_id(2)
    heads = first_head + tl.arange(0, BLOCK_HEADS)
    kv_head = first_head // (HEADS // KV_HEADS)
    pair = layer * KV_HEADS + kv_head
    table = tables + token * table_stride
    position = tl.load(positions + token).to(tl.int32)
    raw_queries = qkv + (token * (HEADS + 2 * KV_HEADS) + heads) * HEAD_SIZE
    queries = _rotated(raw_queries, q_gain, cos, sin, token, EPS) * SCORE_SCALE

    # A running softmax for each head.
    top = tl.full((BLOCK_HEADS,), -float("inf"), tl.float32)
    mass = tl.zeros((BLOCK_HEADS,), tl.float32)
    weighted = tl.zeros((BLOCK_HEADS, HEAD_SIZE), tl.float32)
    if split == SPLITS - 1:
        # The split with the fewest pages starts from the token's own key and value, so no program waits for a store.
        key, value = _key_and_value(qkv, k_gain, cos, sin, token, kv_head, HEADS, KV_HEADS, EPS)
        if SPLITS > 1:  # noqa: SIM102 (this test is the compiler's, and the next the program's)
            if first_head % (HEADS // KV_HEADS) == 0:
                _store_pair(key, value, table, pair, position)
        top = tl.sum(queries * key, 1)
        mass += 1
        weighted += value
    page = split
    while page * PAGE_POSITIONS < position:  # Triton's interpreter cannot take a `range` of a tensor
        block = tl.load(table + page) + pair * 2 * BLOCK_BYTES
        earlier = page * PAGE_POSITIONS + tl.arange(0, PAGE_POSITIONS)[None, :] < position
        keys, key_scales = _load_block(block, earlier)
        values, value_scales = _load_block(block + BLOCK_BYTES, earlier)
        scores = tl.sum(keys * queries[:, None, :], 2) * key_scales
        scores = tl.where(earlier, scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        correction = tl.exp(top - new_top)
        chances = tl.exp(scores - new_top[:, None])
        mass = mass * correction + tl.sum(chances, 1)
        weighted = weighted * correction[:, None] + tl.sum(values * (chances * value_scales)[:, :, None], 1)
        top = new_top
        page += SPLITS

    groups = token * HEADS + heads  # a head is one group of the next layer's input
    if SPLITS == 1:
        store_quantized(weighted / mass[:, None], planes, scales, groups, groups >= 0)
    else:
        partial = partials + (groups * SPLITS + split) * PARTIAL_FLOATS
        tl.store(partial[:, None] + tl.arange(0, HEAD_SIZE)[None, :], weighted)
        tl.store(partial + HEAD_SIZE, top)
        tl.store(partial + HEAD_SIZE + 1, mass)


@triton.jit
def _merge(partials: tl.tensor, planes: tl.tensor, scales: tl.tensor, SPLITS: tl.constexpr) -> None:
    """Join the splits of one head. A split without a page has the top score -inf, and so counts for nothing."""
    partial = partials + (tl.program_id(0) * SPLITS + tl.arange(0, SPLITS)) * PARTIAL_FLOATS
    top = tl.load(partial + HEAD_SIZE)
    corrections = tl.exp(top - tl.max(top))
    mass = tl.sum(tl.load(partial + HEAD_SIZE + 1) * corrections)
    weighted = tl.load(partial[:, None] + tl.arange(0, HEAD_SIZE)[None, :]) * corrections[:, None]
    group = tl.program_id(0) + tl.arange(0, 1)
    store_quantized(tl.sum(weighted, 0, keep_dims=True) / mass, planes, scales, group, group >= 0)


@triton.jit
def _key_and_value(
    qkv: tl.tensor,
    k_gain: tl.tensor,
    cos: tl.tensor,
    sin: tl.tensor,
    token: tl.tensor,
    kv_head: tl.tensor,
    HEADS: tl.constexpr,
    KV_HEADS: tl.constexpr,
    EPS: tl.constexpr,
) -> tl.tensor:
    """Return each as a matrix of one row."""
    raw_key = qkv + (token * (HEADS + 2 * KV_HEADS) + HEADS + kv_head + tl.arange(0, 1)) * HEAD_SIZE
    value = tl.load(raw_key[:, None] + KV_HEADS * HEAD_SIZE + tl.arange(0, HEAD_SIZE)[None, :])
    return _rotated(raw_key, k_gain, cos, sin, token, EPS), value


@triton.jit
def _rotated(
    raw: tl.tensor, gain: tl.tensor, cos: tl.tensor, sin: tl.tensor, token: tl.tensor, EPS: tl.constexpr
) -> tl.tensor:
    """Return the queries or keys that start at `raw`, as rows that are normed and rotated to the token's position.

    Each value turns with its partner in the other half.
    """
    HALF: tl.constexpr = HEAD_SIZE // 2
    own = tl.arange(0, HEAD_SIZE)[None, :]
    partner = (own + HALF) % HEAD_SIZE
    angle = token * HALF + own % HALF
    x = tl.load(raw[:, None] + own)
    scale = inverse_rms(x, HEAD_SIZE, EPS, 1)[:, None]
    straight = x * scale * tl.load(gain + own) * tl.load(cos + angle)
    crossed = tl.load(raw[:, None] + partner) * scale * tl.load(gain + partner) * tl.load(sin + angle)
    return tl.where(own < HALF, straight - crossed, straight + crossed)


@triton.jit
def _store_pair(key: tl.tensor, value: tl.tensor, table: tl.tensor, pair: tl.tensor, position: tl.tensor) -> None:
    block = tl.load(table + position // PAGE_POSITIONS) + pair * 2 * BLOCK_BYTES
    _store_slot(key, block, position % PAGE_POSITIONS)
    _store_slot(value, block + BLOCK_BYTES, position % PAGE_POSITIONS)


@triton.jit
def _store_slot(x: tl.tensor, block: tl.tensor, slot: tl.tensor) -> None:
    integers, scales = _pointers(block)
    scale = tl.maximum(tl.max(tl.abs(x)), 1e-30) / 32767
    tl.store(integers + slot * HEAD_SIZE + tl.arange(0, HEAD_SIZE)[None, :], nearest_integer(x / scale).to(tl.int16))
    tl.store(scales + slot, scale)


@triton.jit
def _load_block(block: tl.tensor, wanted: tl.tensor) -> tl.tensor:
    """Return [1, positions, HEAD_SIZE] and its scales. Were the heads' axis added later, Triton would move it all."""
    integers, scales = _pointers(block)
    slots = tl.arange(0, PAGE_POSITIONS)[None, :]
    x = tl.load(integers + slots[:, :, None] * HEAD_SIZE + tl.arange(0, HEAD_SIZE), wanted[:, :, None], 0)
    return x.to(tl.float32), tl.load(scales + slots, wanted, 0.0)


@triton.jit
def _pointers(block: tl.tensor) -> tl.tensor:
    """Point to the integers and scales of a block. Told of their alignment, Triton loads 16 bytes at once."""
    integers = block.to(tl.pointer_type(tl.int16))
    scales = (block + VALUE_BYTES).to(tl.pointer_type(tl.float32))
    return tl.multiple_of(integers, 16), tl.multiple_of(scales, 16)
