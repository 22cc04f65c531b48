"""Turns the published decoder's weights into the tuned decoder's. This runs once; the result is cached."""

import math
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from kitten_speech.engines.kitten2.codec import winograd
from kitten_speech.engines.kitten2.codec.flow import ESTIMATOR, STEPS
from kitten_speech.engines.kitten2.codec.layers import Layers
from kitten_speech.engines.kitten2.codec.vocoder import STAGES

State = dict[str, Tensor]
FLOAT32 = ("input_embedding", "spk_embed_affine_layer", "f0_predictor", "m_source", "source_downs")


def repack(path: Path) -> State:
    state = {name: tensor for name, tensor in load_file(path).items() if name.startswith(("flow.", "mel2wav."))}
    for step in (_fold_weight_norm, _fuse_projections, _fold_time, _unfold_transposed):
        step(state)
    layers = Layers({})
    for name in _named(state, ".weight"):
        if state[f"{name}.weight"].ndim > 1 and not any(part in name for part in FLOAT32):
            weight, bias = state.pop(f"{name}.weight"), state.get(f"{name}.bias")
            wide = "resblocks" in name and weight.shape[2] > winograd.STRIDE
            state |= {f"{name}.{key}": value for key, value in layers.pack(weight, bias, as_winograd=wide).items()}
    for name in _named(state, ".alpha"):
        alpha = state.pop(f"{name}.alpha")
        state[f"{name}.snake"] = torch.stack([alpha / math.pi, 1 / (alpha + 1e-9)])
    return state


def _named(state: State, suffix: str) -> list[str]:
    return [name.removesuffix(suffix) for name in state if name.endswith(suffix)]


def _fold_weight_norm(state: State) -> None:
    for name in _named(state, ".parametrizations.weight.original0"):
        length, direction = (state.pop(f"{name}.parametrizations.weight.original{index}") for index in (0, 1))
        state[f"{name}.weight"] = torch._weight_norm(direction.clone(), length.clone(), 0)
    for name in _named(state, ".weight_g"):  # how older torch saved the same
        state[f"{name}.weight"] = torch._weight_norm(state.pop(f"{name}.weight_v"), state.pop(f"{name}.weight_g"), 0)


def _fuse_projections(state: State) -> None:
    for name in _named(state, ".to_q.weight"):
        state[f"{name}.qkv.weight"] = torch.cat([state.pop(f"{name}.to_{part}.weight") for part in "qkv"])
    for name in _named(state, ".pos_bias_u"):
        for_keys, for_positions = (state.pop(f"{name}.pos_bias_{part}").flatten() for part in "uv")
        state[f"{name}.linear_q.bias"] = state[f"{name}.linear_q.bias"] + for_keys
        state[f"{name}.shift"] = for_positions - for_keys
        for kind in ("weight", "bias"):
            state[f"{name}.qkv.{kind}"] = torch.cat([state.pop(f"{name}.linear_{part}.{kind}") for part in "qkv"])


def _fold_time(state: State) -> None:
    """The steps' times are fixed, so what each block adds for them is too."""

    def linear(name: str, x: Tensor) -> Tensor:
        return functional.linear(x, state.pop(f"{name}.weight"), state.pop(f"{name}.bias", None))

    half = state[f"{ESTIMATOR}.time_mlp.linear_1.weight"].shape[1] // 2
    angles = (
        1000 * torch.linspace(0, 1, STEPS + 1)[:, None] * (torch.arange(half) * -(math.log(1e4) / (half - 1))).exp()
    )
    times = linear(f"{ESTIMATOR}.time_mlp.linear_1", torch.cat([angles.sin(), angles.cos()], 1))
    times = linear(f"{ESTIMATOR}.time_mlp.linear_2", functional.silu(times))
    steps = functional.mish(linear(f"{ESTIMATOR}.time_embed_mixer", torch.cat([times[:-1], times[1:]], 1)))
    for name in _named(state, ".mlp.1.weight"):
        state[f"{name}.time"] = linear(f"{name}.mlp.1", steps)


def _unfold_transposed(state: State) -> None:
    """A transposed convolution is an ordinary one of three taps that makes `rate` rows side by side."""
    for index, rate in enumerate(STAGES):
        name = f"mel2wav.ups.{index}"
        inputs, _, size = state[f"{name}.weight"].shape
        margin = rate - (size - rate) // 2
        taps = functional.pad(state[f"{name}.weight"], (margin, 3 * rate - size - margin)).unflatten(2, (3, rate))
        state[f"{name}.weight"] = taps.flip(2).permute(3, 1, 0, 2).reshape(-1, inputs, 3)
        state[f"{name}.bias"] = state[f"{name}.bias"].repeat(rate)
