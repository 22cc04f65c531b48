"""The S3 tokenizer, which turns a mel into 25 speech tokens a second."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kitten_speech.models.kitten2.voice.network import Network

BLOCKS, HEAD_SIZE, ROTARY_BASE = 6, 64, 10_000
FRAMES_PER_TOKEN = 4
WINDOW_FRAMES, OVERLAP_FRAMES = 3000, 400  # a longer mel is read in windows, which meet in the middle of their overlap
LEVELS = 3  # of each digit of a token
SQUASHED = 0.999  # what a digit's value can reach
LEAST_SCORE = -60  # below the best. Lower ones would become denormal numbers, which are slow
# Abramowitz and Stegun's formula 7.1.26 for erfc, which is within 1.5e-7.
ERFC_SLOPE, ERFC_TERMS = 0.3275911, (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)
GELU_ROWS = 128  # at a time, so that they stay in the cache


def tokens_of(digits: np.ndarray) -> np.ndarray:
    """Round the result of `unrounded_digits`, and read each column as a number whose lowest digit is first."""
    place_values = LEVELS ** np.arange(len(digits))[:, None]
    return np.asarray(((np.rint(digits) + 1) * place_values).sum(axis=0), np.int32)


def unrounded_digits(net: Network, mel: np.ndarray) -> np.ndarray:
    """Return eight values between -1 and 1 for each token."""
    frames = mel.shape[1]
    if frames <= WINDOW_FRAMES:
        return _encode(net, mel)
    margin = OVERLAP_FRAMES // 2 // FRAMES_PER_TOKEN
    stride = WINDOW_FRAMES - OVERLAP_FRAMES
    pieces = []
    for start in range(0, frames, stride):
        first, last = margin if start else 0, -margin if start + stride < frames else None
        pieces.append(_encode(net, mel[:, start : start + WINDOW_FRAMES])[:, first:last])
    return np.concatenate(pieces, axis=1)


def _encode(net: Network, mel: np.ndarray) -> np.ndarray:
    x = _gelu(net.conv1d("encoder.conv1", mel, stride=2, padding=1))
    x = _gelu(net.conv1d("encoder.conv2", x, stride=2, padding=1))
    turns = _rotary_turns(x.shape[1])
    for number in range(BLOCKS):
        block = f"encoder.blocks.{number}"
        x += _attention(net, f"{block}.attn", net.layer_norm(f"{block}.attn_ln", x), turns)
        x += net.linear(f"{block}.mlp.2", _gelu(net.linear(f"{block}.mlp.0", net.layer_norm(f"{block}.mlp_ln", x))))
    return np.asarray(np.tanh(net.linear("quantizer._codebook.project_down", x)) * SQUASHED)


def _attention(net: Network, name: str, x: np.ndarray, turns: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Attend over all tokens, and add the memory of the neighbours' values."""
    queries, keys, values = (net.linear(f"{name}.{part}", x) for part in ("query", "key", "value"))
    mixed = np.empty_like(values)
    for start in range(0, len(x), HEAD_SIZE):
        head = slice(start, start + HEAD_SIZE)
        scores = net.multiply(_rotated(keys[head], *turns).T, _rotated(queries[head], *turns) / math.sqrt(HEAD_SIZE))
        scores -= scores.max(axis=0)
        weights = np.exp(np.maximum(scores, LEAST_SCORE, out=scores), out=scores)
        mixed[head] = net.multiply(values[head], weights) / weights.sum(axis=0, dtype=np.float64)
    return np.asarray(net.linear(f"{name}.out", mixed) + _memory(net[f"{name}.fsmn_block.weight"][:, 0], values))


def _memory(taps: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Filter each channel with its own centred taps, and add it to itself."""
    reach = taps.shape[1] // 2
    shifted = sliding_window_view(np.pad(values, ((0, 0), (reach, reach))), values.shape[1], axis=1)
    return np.asarray(values + np.einsum("cs,cst->ct", taps, shifted))


def _rotary_turns(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the cosines and the sines. The angles are rounded to float32, as they were in training."""
    periods = (ROTARY_BASE ** (np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)).astype(np.float32)
    angles = np.outer(1 / periods, np.arange(count, dtype=np.float32))
    return np.cos(angles), np.sin(angles)


def _rotated(head: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> np.ndarray:
    first, second = np.split(head, 2)
    return np.concatenate([first * cos - second * sin, second * cos + first * sin])


def _gelu(x: np.ndarray) -> np.ndarray:
    """Apply the exact GELU in place."""
    for start in range(0, len(x), GELU_ROWS):
        rows = x[start : start + GELU_ROWS]
        size = np.minimum(np.abs(rows), 8)  # from where the tail is nothing
        t = 1 / (1 + ERFC_SLOPE / math.sqrt(2) * size)
        series = np.zeros_like(t)
        for term in ERFC_TERMS:
            series += term / 2
            series *= t
        np.maximum(rows, 0, out=rows)
        rows -= size * series * np.exp(-0.5 * size * size)
    return x
