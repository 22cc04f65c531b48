"""Causal attention over paged keys and values. It reads only the positions before each token's own."""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from kitten_speech.models.kitten2.cuda import pages
from kitten_speech.models.kitten2.cuda.kernels.quantize import Quantized, inverse_rms, nearest_integer, store_quantized
from kitten_speech.models.kitten2.lm.qwen3 import Config, Layer

HEAD_SIZE = tl.constexpr(pages.HEAD_SIZE)
PAGE_POSITIONS = tl.constexpr(pages.PAGE_POSITIONS)
VALUE_BYTES = tl.constexpr(pages.VALUE_BYTES)
BLOCK_BYTES = tl.constexpr(pages.BLOCK_BYTES)
SCORE_SCALE = tl.constexpr(pages.HEAD_SIZE**-0.5)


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
    if is_prompt:
        _store[(tokens, kv_heads)](*common, num_warps=1, enable_fp_fusion=False)
    _attend[(tokens, heads)](*common, layer.q_gain, *out, not is_prompt, num_warps=8, enable_fp_fusion=False)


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
    STORES: tl.constexpr,
) -> None:
    token = tl.program_id(0)
    head = tl.program_id(1)
    kv_head = head // (HEADS // KV_HEADS)
    pair = layer * KV_HEADS + kv_head
    table = tables + token * table_stride
    position = tl.load(positions + token).to(tl.int32)

    raw_query = qkv + (token * (HEADS + 2 * KV_HEADS) + head) * HEAD_SIZE
    query = _rotated(raw_query, q_gain, cos, sin, token, EPS) * SCORE_SCALE
    key, value = _key_and_value(qkv, k_gain, cos, sin, token, kv_head, HEADS, KV_HEADS, EPS)
    if STORES:  # noqa: SIM102 (this test is the compiler's, and the next the program's)
        if head % (HEADS // KV_HEADS) == 0:
            _store_pair(key, value, table, pair, position)

    # A running softmax. It starts from the token's own key and value, so that no program waits for another's store.
    top = tl.sum(query * key)
    mass = 1.0
    weighted = value
    page = 0
    while page * PAGE_POSITIONS < position:  # Triton's interpreter cannot take a `range` of a tensor
        block = tl.load(table + page) + pair * 2 * BLOCK_BYTES
        earlier = page * PAGE_POSITIONS + tl.arange(0, PAGE_POSITIONS) < position
        keys, key_scales = _load_block(block, earlier)
        values, value_scales = _load_block(block + BLOCK_BYTES, earlier)
        scores = tl.where(earlier, tl.sum(keys * query[None, :], 1) * key_scales, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores))
        correction = tl.exp(top - new_top)
        chances = tl.exp(scores - new_top)
        mass = mass * correction + tl.sum(chances)
        weighted = weighted * correction + tl.sum(values * (chances * value_scales)[:, None], 0)
        top = new_top
        page += 1

    group = token * HEADS + head + tl.arange(0, 1)  # a head is one group of the next layer's input
    store_quantized((weighted / mass)[None, :], planes, scales, group, group >= 0)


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
    raw_key = qkv + (token * (HEADS + 2 * KV_HEADS) + HEADS + kv_head) * HEAD_SIZE
    value = tl.load(raw_key + KV_HEADS * HEAD_SIZE + tl.arange(0, HEAD_SIZE))
    return _rotated(raw_key, k_gain, cos, sin, token, EPS), value


@triton.jit
def _rotated(
    raw: tl.tensor, gain: tl.tensor, cos: tl.tensor, sin: tl.tensor, token: tl.tensor, EPS: tl.constexpr
) -> tl.tensor:
    """Return a query or a key, normed and rotated to its position.

    Each value turns with its partner in the other half.
    """
    HALF: tl.constexpr = HEAD_SIZE // 2
    own = tl.arange(0, HEAD_SIZE)
    partner = (own + HALF) % HEAD_SIZE
    angle = token * HALF + own % HALF
    x = tl.load(raw + own)
    scale = inverse_rms(x, HEAD_SIZE, EPS)
    straight = x * scale * tl.load(gain + own) * tl.load(cos + angle)
    crossed = tl.load(raw + partner) * scale * tl.load(gain + partner) * tl.load(sin + angle)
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
    tl.store(integers + slot * HEAD_SIZE + tl.arange(0, HEAD_SIZE), nearest_integer(x / scale).to(tl.int16))
    tl.store(scales + slot, scale)


@triton.jit
def _load_block(block: tl.tensor, wanted: tl.tensor) -> tl.tensor:
    integers, scales = _pointers(block)
    slots = tl.arange(0, PAGE_POSITIONS)
    x = tl.load(integers + slots[:, None] * HEAD_SIZE + tl.arange(0, HEAD_SIZE)[None, :], wanted[:, None], 0)
    return x.to(tl.float32), tl.load(scales + slots, wanted, 0.0)


@triton.jit
def _pointers(block: tl.tensor) -> tl.tensor:
    """Point to the integers and scales of a block. Told of their alignment, Triton loads 16 bytes at once."""
    integers = block.to(tl.pointer_type(tl.int16))
    scales = (block + VALUE_BYTES).to(tl.pointer_type(tl.float32))
    return tl.multiple_of(integers, 16), tl.multiple_of(scales, 16)
