"""Reads the published decoder's weights, and works out in advance whatever depends on nothing else."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from kitten_speech.errors import LoadError
from kitten_speech.kernels.packing import untranspose
from kitten_speech.models.kitten2.codec.flow import ESTIMATOR, STEPS
from kitten_speech.models.kitten2.codec.precision import default_precision
from kitten_speech.models.kitten2.codec.vocoder import STAGES

State = dict[str, Tensor]
# The layers that plain torch runs, and which therefore keep their published form.
PLAIN_LAYERS = ("input_embedding", "spk_embed_affine_layer", "f0_predictor", "m_source", "source_downs")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Inside the block, a file that is damaged or lacks a tensor raises LoadError."""
    try:
        yield
    except (SafetensorError, KeyError) as error:
        raise LoadError(f"audio_decode tuned cannot read {path}: {error}. Fetch it again.") from None


def read(path: Path) -> State:
    """The flow's and the vocoder's tensors. They are mapped, so they take no memory of their own."""
    return {name: tensor for name, tensor in load_file(path).items() if name.startswith(("flow.", "mel2wav."))}


def named(state: Iterable[str], suffix: str) -> list[str]:
    """The names in `state` that end in `suffix`, without it."""
    return [name.removesuffix(suffix) for name in state if name.endswith(suffix)]


def convolutions(state: Mapping[str, Tensor | np.ndarray]) -> list[str]:
    """The layers that `Layers.convolve` runs, in a form of its own."""
    matrices = [name for name in named(state, ".weight") if state[f"{name}.weight"].ndim > 1]
    return [name for name in matrices if not any(part in name for part in PLAIN_LAYERS)]


def fold(published: Mapping[str, Tensor], device: torch.device) -> State:
    """Fold the constants into the weights, and return those that the networks ask for, on `device`.

    The arithmetic is done there, as kittenml's is, so that the pitch predictor gets the same bits.
    """
    rewriter = _Rewriter(published, device)
    rewriter.apply_weight_norms()
    rewriter.merge_projections()
    with default_precision(device):
        rewriter.precompute_time_embeddings()
    rewriter.replace_transposed_convolutions()
    rewriter.precompute_snakes()
    return {name: rewriter.take(name) for name in list(rewriter.state)}


class _Rewriter:
    """Rewrites `state` in place.

    A tensor goes to the device only when it is needed, so that those which are used up leave no holes there.
    """

    def __init__(self, published: Mapping[str, Tensor], device: torch.device) -> None:
        self.state = dict(published)
        self._device = device

    def take(self, name: str) -> Tensor:
        """Remove a tensor from `state`, and return it on the device."""
        tensor = self.state.pop(name)
        if tensor.device.type == self._device.type:
            return tensor
        return tensor.clone().to(self._device)  # so that the driver is handed ordinary memory, and not a file's pages

    def apply_weight_norms(self) -> None:
        spellings = [
            (".parametrizations.weight.original0", ".parametrizations.weight.original1"),
            (".weight_g", ".weight_v"),  # how older torch saved the same
        ]
        for length_suffix, direction_suffix in spellings:
            for name in named(self.state, length_suffix):
                length, direction = self.take(name + length_suffix), self.take(name + direction_suffix)
                self.state[f"{name}.weight"] = torch._weight_norm(direction.clone(), length.clone(), 0)

    def merge_projections(self) -> None:
        """Queries, keys and values become one layer."""
        state, take = self.state, self.take
        for name in named(state, ".to_q.weight"):
            state[f"{name}.qkv.weight"] = torch.cat([take(f"{name}.to_{part}.weight") for part in "qkv"])
        for name in named(state, ".pos_bias_u"):
            for_keys = take(f"{name}.pos_bias_u").flatten()
            for_positions = take(f"{name}.pos_bias_v").flatten()
            state[f"{name}.linear_q.bias"] = take(f"{name}.linear_q.bias") + for_keys
            state[f"{name}.shift"] = for_positions - for_keys
            for kind in ("weight", "bias"):
                state[f"{name}.qkv.{kind}"] = torch.cat([take(f"{name}.linear_{part}.{kind}") for part in "qkv"])

    def precompute_time_embeddings(self) -> None:
        """The steps' times are fixed, so what each block adds for them is too."""
        half = self.state[f"{ESTIMATOR}.time_mlp.linear_1.weight"].shape[1] // 2
        frequencies = torch.exp(torch.arange(half) * -(math.log(10_000) / (half - 1)))
        angles = 1000 * torch.linspace(0, 1, STEPS + 1)[:, None] * frequencies
        times = torch.cat([angles.sin(), angles.cos()], 1).to(self._device)
        times = self._linear(f"{ESTIMATOR}.time_mlp.linear_1", times)
        times = self._linear(f"{ESTIMATOR}.time_mlp.linear_2", functional.silu(times))
        starts_and_ends = torch.cat([times[:-1], times[1:]], 1)
        steps = functional.mish(self._linear(f"{ESTIMATOR}.time_embed_mixer", starts_and_ends))
        for name in named(self.state, ".mlp.1.weight"):
            self.state[f"{name}.time"] = self._linear(f"{name}.mlp.1", steps)

    def replace_transposed_convolutions(self) -> None:
        """Each becomes an ordinary convolution of three taps that makes `rate` rows side by side."""
        for index, rate in enumerate(STAGES):
            name = f"mel2wav.ups.{index}"
            weight = self.take(f"{name}.weight")
            self.state[f"{name}.weight"] = torch.from_numpy(untranspose(weight.cpu().numpy(), rate))
            self.state[f"{name}.bias"] = self.take(f"{name}.bias").repeat(rate)

    def precompute_snakes(self) -> None:
        """A snake is x + amplitude * sin(frequency * x) ** 2."""
        for name in named(self.state, ".alpha"):
            frequency = self.take(f"{name}.alpha")
            amplitude = 1 / (frequency + 1e-9)
            self.state[f"{name}.snake"] = torch.stack([frequency, amplitude])

    def _linear(self, name: str, x: Tensor) -> Tensor:
        bias = self.take(f"{name}.bias") if f"{name}.bias" in self.state else None
        return functional.linear(x, self.take(f"{name}.weight"), bias)
