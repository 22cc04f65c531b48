"""Turns the published decoder's weights into the C kernel's. This runs once; the result is cached."""

from pathlib import Path

import numpy as np

from kitten_speech.kernels import packing, winograd
from kitten_speech.models.kitten2.codec import weights


def repack(path: Path) -> dict[str, np.ndarray]:
    state = weights.fold(weights.read(path))
    for name in weights.convolutions(state):
        weight = state.pop(f"{name}.weight")
        as_winograd = "resblocks" in name and weight.shape[2] > winograd.STRIDE  # the vocoder's layers of many taps
        state |= packing.pack(name, weight, state.get(f"{name}.bias"), as_winograd=as_winograd)
    for name in weights.named(state, ".snake"):
        state |= packing.pack_snake(name, *state[f"{name}.snake"])
    return state
