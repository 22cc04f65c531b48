"""Turns the published decoder's weights into the C kernel's. This runs once; the result is cached."""

import math
from pathlib import Path

import torch

from kitten_speech.models.kitten2.codec import weights, winograd
from kitten_speech.models.kitten2.codec.kernel_layers import KernelLayers
from kitten_speech.models.kitten2.codec.weights import State


def repack(path: Path) -> State:
    state = weights.fold(weights.read(path), torch.device("cpu"))
    layers = KernelLayers({})
    for name in weights.convolutions(state):
        weight = state.pop(f"{name}.weight")
        as_winograd = "resblocks" in name and weight.shape[2] > winograd.STRIDE  # the vocoder's layers of many taps
        packed = layers.pack(weight, state.get(f"{name}.bias"), as_winograd=as_winograd)
        state |= {f"{name}.{key}": value for key, value in packed.items()}
    for name in weights.named(state, ".snake"):
        frequency, _ = state[f"{name}.snake"]
        frequency /= math.pi  # the kernel's sine takes half turns
    return state
