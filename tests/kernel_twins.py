"""Importing this puts plain torch in the place of each Triton kernel, for tests that the interpreter is too slow for.

Each twin is one launch on the pretend device. As in the kernels, a token's bits do not depend on the other tokens.
"""

import ctypes
import functools

import torch
from gpu_checks import plain
from pretend_cuda import launch

from kitten_speech.models.kitten2.cuda import pages
from kitten_speech.models.kitten2.cuda.kernels import attention, head, linear, quantize, sample


def replaces(module):
    def replace(twin):
        setattr(module, twin.__name__.removeprefix("_"), functools.partial(launch, twin))

    return replace


def norm(x, gain, eps):
    return gain * x / (x.square().mean(-1, keepdim=True) + eps).sqrt()


def store_quantized(x, out):
    for target, part in zip(out, plain.quantize(x), strict=True):
        target.copy_(part)


@replaces(quantize)
def _quantize(x, gain, eps, out):
    store_quantized(norm(x, gain, eps), out)


@replaces(linear)
def _linear(x, matrix, out, add=False):
    out.copy_(plain.linear(x, matrix) + (out if add else 0))


@replaces(linear)
def _swiglu(x, gate_up, out):
    store_quantized(plain.swiglu(plain.linear(x, gate_up)), out)


@replaces(head)
def _score(hidden, gain, eps, rows, out):
    weights = rows.float()
    for token, logits in zip(hidden, out, strict=True):
        logits.copy_(weights @ norm(token, gain, eps))


def blocks(table, positions, layer, config):
    """The integers and the scales of each page in use: [KV heads, keys and values, position in the page, ...]."""
    size = config.num_key_value_heads * 2 * pages.BLOCK_BYTES
    for address in table[: pages.page_count(positions)].tolist():
        memory = torch.frombuffer((ctypes.c_uint8 * size).from_address(address + layer * size), dtype=torch.uint8)
        memory = memory.view(config.num_key_value_heads, 2, pages.BLOCK_BYTES)
        integers = memory[..., : pages.VALUE_BYTES].view(torch.int16).unflatten(2, (-1, pages.HEAD_SIZE))
        yield integers, memory[..., pages.VALUE_BYTES :].view(torch.float32)[..., None]


@replaces(attention)
def _attend(qkv, layer, places, config, out):
    def rotated(x, gain, cos, sin):
        first, second = norm(x, gain, config.rms_norm_eps).chunk(2, -1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)

    heads, kv_heads, results = config.num_attention_heads, config.num_key_value_heads, []
    tables = places.tables.expand(len(qkv), -1)
    for row, position, cos, sin, table in zip(qkv, places.positions.tolist(), *places[1:3], tables, strict=True):
        query, key, value = row.view(-1, pages.HEAD_SIZE).split([heads, kv_heads, kv_heads])
        pair = torch.stack([rotated(key, layer.k_gain, cos, sin), value], 1)
        in_use = list(blocks(table, position + 1, layer.index, config))
        integers, scales = (each[:, :, position % pages.PAGE_POSITIONS] for each in in_use[-1])
        scales.copy_(pair.abs().amax(2, keepdim=True).clamp(min=1e-30) / 32767)
        integers.copy_((pair / scales).round())
        keys, values = torch.cat([each * scale for each, scale in in_use], 2)[:, :, : position + 1].unbind(1)
        query = rotated(query, layer.q_gain, cos, sin).unflatten(0, (kv_heads, -1))
        results.append(((query @ keys.mT / pages.HEAD_SIZE**0.5).softmax(2) @ values).flatten())
    store_quantized(torch.stack(results), out)


def keep_best(chances, weights, wanted):
    descending, order = chances.sort(descending=True)
    last = min(int((weights[order].cumsum(0) < wanted).sum()), len(chances) - 1)
    return chances * (chances >= descending[last])


@replaces(sample)
def _sample(logits, noise, positions, is_audio, samplers, out):
    for index, position in enumerate(positions.tolist()):
        grace, run_penalty, window, penalty, temperature, top_k, top_p, min_p = samplers.settings[index].tolist()
        seen, run = samplers.last_seen[index], int(samplers.run[index])
        is_latest = seen == position - 1
        scores = logits[index] - is_latest * is_audio * max(run - grace + 1, 0) * run_penalty
        repeated = (seen >= position - int(window)) & is_audio.bool()
        scores = torch.where(repeated, torch.where(scores < 0, scores * penalty, scores / penalty), scores)
        chances = ((scores - scores.max()) / temperature).exp()
        chances = keep_best(chances, torch.ones_like(chances), top_k)
        chances = keep_best(chances, chances, top_p * chances.sum())
        out[index] = row = (chances * (chances >= min_p) / noise[index]).argmax()
        samplers.run[index] = run + 1 if is_latest[row] else 1
        seen[row] = position
