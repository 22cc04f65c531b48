"""VITS's flow and its HiFi-GAN generator, as Piper has them: from the prior's latents to samples.

The generator has no norm, so it runs in windows, whose samples are those of one run.
"""

import itertools
import math
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.kernels import packing
from kitten_speech.kernels.layers import IDENTITY, leaky_relu
from kitten_speech.models.phoneme.decoder import Decoder, Inputs, Unrecognized, Weights
from kitten_speech.models.phoneme.session import RequestState

if TYPE_CHECKING:
    from kitten_speech.models.phoneme.graph import Graph

COUPLINGS = tuple(f"flow.flows.{index}" for index in (6, 4, 2, 0))  # run backwards. The odd ones flip the channels
FIRST_WINDOW, GROWTH, LONGEST_WINDOW = 24, 2, 512  # in frames, of which a second has 62 or 86
SLOPE = 0.1


@dataclass(frozen=True)
class _Stage:
    """A transposed convolution, and then the mean of some residual blocks."""

    upsampling: str
    blocks: list[list[list[str]]]  # each block's steps. A step is one or two layers, whose result is added to its input


class VitsDecoder(Decoder):
    example: ClassVar = {
        "input": np.array([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 10, 0, 2]]),  # "Hello." in most voices
        "input_lengths": np.array([17]),
        "scales": np.array([0.667, 1, 0.8], np.float32),
        "sid": np.array([0]),
    }

    def __init__(self, weights: Weights, threads: int | None) -> None:
        super().__init__(weights, threads)
        self._stages = _stages({name.removesuffix(".blocks") for name in weights})
        self._samples_per_frame = math.prod(self._rate(stage.upsampling) for stage in self._stages)

    @staticmethod
    def cut(graph: "Graph") -> dict[str, str]:
        """A voice with several speakers also has layers that tell the flow and the generator which one speaks."""
        split = graph.producer(graph.layer(f"{COUPLINGS[0]}.pre").input)
        speaker = [name for name in ("dec.cond", *(f"{each}.enc.cond_layer" for each in COUPLINGS)) if name in graph]
        return {"flipped_latents": split.input[0]} | {name: graph.layer(name).output for name in speaker}

    @staticmethod
    def pack(graph: "Graph") -> Weights:
        weights = graph.pack("dec.conv_pre") | graph.pack("dec.conv_post")
        for coupling in COUPLINGS:
            weights |= graph.pack(f"{coupling}.pre") | graph.pack(f"{coupling}.post")
            for index in range(_count(graph, f"{coupling}.enc.in_layers.{{}}")):
                weights |= graph.pack(f"{coupling}.enc.in_layers.{index}")
                weights |= _pack_residual_and_skip(graph, f"{coupling}.enc", index)
        for stage in _stages(graph):
            weights |= graph.pack_upsampling(stage.upsampling)
            for name in (name for block in stage.blocks for step in block for name in step):
                weights |= graph.pack(name)
        return weights

    def decode(self, inputs: Inputs, state: RequestState, *, windowed: bool) -> tuple[int, Iterator[Samples]]:
        x = self._convolve("dec.conv_pre", self._flow(inputs, state))
        if "dec.cond" in inputs:
            x += inputs["dec.cond"].ravel()
        windows = _windows(len(x), FIRST_WINDOW if windowed else LONGEST_WINDOW)
        return len(x) * self._samples_per_frame, (self._samples(x, frames, state) for frames in windows)

    def _flow(self, inputs: Inputs, state: RequestState) -> np.ndarray:
        """Each coupling shifts one half of the channels by a function of the other half."""
        x: np.ndarray = inputs["flipped_latents"][0].T[:, ::-1]
        for name in COUPLINGS:
            state.job.check()
            kept, shifted = np.split(x[:, ::-1], 2, 1)
            shift = self._convolve(f"{name}.post", self._wavenet(name, kept, inputs))
            x = np.concatenate([kept, shifted - shift[:, : shifted.shape[1]]], 1)
        return x

    def _wavenet(self, coupling: str, x: np.ndarray, inputs: Inputs) -> np.ndarray:
        name = f"{coupling}.enc"
        depth = _count(self.net.weights, f"{name}.in_layers.{{}}.blocks")
        width = int(self.net.weights[f"{name}.width"])
        x = self._convolve(f"{coupling}.pre", x)
        skips: list[np.ndarray] = []  # their sum so far
        for index in range(depth):
            hidden = self._convolve(f"{name}.in_layers.{index}", x)[:, : 2 * width]
            if f"{name}.cond_layer" in inputs:
                hidden += inputs[f"{name}.cond_layer"].reshape(depth, -1)[index]
            gated = _gate(hidden)
            skips = [self._convolve(f"{name}.skip.{index}", gated, IDENTITY, *skips)]
            if index < depth - 1:
                x = self._convolve(f"{name}.residual.{index}", gated, IDENTITY, x)
        return skips[0]

    def _samples(self, x: np.ndarray, frames: range, state: RequestState) -> Samples:
        """Run the generator for some of the frames of `x`."""
        wanted = range(frames.start * self._samples_per_frame, frames.stop * self._samples_per_frame)
        rows = self._widened(wanted, [["dec.conv_post"]], len(x) * self._samples_per_frame)
        samples = self._convolve("dec.conv_post", self._rows(self._stages, x, rows, state), leaky_relu())
        return np.asarray(np.tanh(np.ascontiguousarray(_crop(samples, rows, wanted)[:, 0])))

    def _rows(self, stages: list[_Stage], x: np.ndarray, wanted: range, state: RequestState) -> np.ndarray:
        """Return some rows of what `stages` make of `x`. Each stage computes only what the next one needs."""
        if not stages:
            return x[wanted.start : wanted.stop]
        *earlier, stage = stages
        rate, length = self._rate(stage.upsampling), len(x) * math.prod(self._rate(each.upsampling) for each in earlier)
        chains = [[name for step in block for name in step] for block in stage.blocks]
        rows = self._widened(wanted, chains, length * rate)
        below = self._widened(range(rows.start // rate, math.ceil(rows.stop / rate)), [[stage.upsampling]], length)

        x = self._upsample(stage.upsampling, self._rows(earlier, x, below, state), leaky_relu(SLOPE))
        x = _crop(x, range(below.start * rate, below.stop * rate), rows)
        return _crop(self._mean_of_blocks(stage, x, state), rows, wanted)

    def _widened(self, wanted: range, chains: list[list[str]], length: int) -> range:
        """Return the rows that chains of layers must run on, side by side, for `wanted` to be those of one run."""
        footprints = [[self.net.footprint(name, self._dilation(name)) for name in chain] for chain in chains]
        margin = max(sum(reach for reach, _ in chain) for chain in footprints)
        grid = math.lcm(*(grid for chain in footprints for _, grid in chain))
        return range(max(wanted.start - margin, 0) // grid * grid, min(wanted.stop + margin, length))

    def _mean_of_blocks(self, stage: _Stage, x: np.ndarray, state: RequestState) -> np.ndarray:
        total = self._block(stage.blocks[0], x)
        for block in stage.blocks[1:]:
            state.job.check()
            total = self._block(block, x, total)
        total *= 1 / len(stage.blocks)
        return total

    def _block(self, steps: list[list[str]], x: np.ndarray, *plus: np.ndarray) -> np.ndarray:
        for step in steps:
            hidden = self._convolve(step[0], x, leaky_relu(SLOPE)) if len(step) == 2 else x
            x = self._convolve(step[-1], hidden, leaky_relu(SLOPE), x, *(plus if step is steps[-1] else ()))
        return x


def _stages(layers: Container[str]) -> list[_Stage]:
    """Read the generator's structure from the names of its layers. `high` voices have two layers in a step."""
    parts = ("convs1", "convs2") if "dec.resblocks.0.convs1.0" in layers else ("convs",)
    stages, blocks = _count(layers, "dec.ups.{}"), _count(layers, f"dec.resblocks.{{}}.{parts[0]}.0")
    if not stages or not blocks or blocks % stages:
        raise Unrecognized("dec.resblocks")

    def steps(block: int) -> list[list[str]]:
        name = f"dec.resblocks.{block}"
        return [[f"{name}.{part}.{at}" for part in parts] for at in range(_count(layers, f"{name}.{parts[0]}.{{}}"))]

    each = blocks // stages
    return [_Stage(f"dec.ups.{at}", [steps(at * each + block) for block in range(each)]) for at in range(stages)]


def _pack_residual_and_skip(graph: "Graph", wavenet: str, index: int) -> Weights:
    """Pack the two halves of a layer apart, so that each is added where it belongs. The last layer has only one."""
    layer = graph.layer(f"{wavenet}.res_skip_layers.{index}")
    outputs, width, _ = layer.weight.shape
    if layer.bias is None or outputs not in (width, 2 * width):
        raise Unrecognized(wavenet)
    weights = packing.pack(f"{wavenet}.skip.{index}", layer.weight[-width:], layer.bias[-width:])
    if outputs > width:
        weights |= packing.pack(f"{wavenet}.residual.{index}", layer.weight[:width], layer.bias[:width])
    return weights | {f"{wavenet}.width": np.array(width, np.int32)}


def _count(names: Container[str], pattern: str) -> int:
    """Count the names that are `pattern` with 0, 1 and so on in its braces."""
    return next(index for index in itertools.count() if pattern.format(index) not in names)


def _gate(x: np.ndarray) -> np.ndarray:
    """Return the tanh of the first half of the channels, times the sigmoid of the second half."""
    signal, gate = np.split(x, 2, 1)
    return np.asarray(np.tanh(signal) * (0.5 + 0.5 * np.tanh(0.5 * gate)))


def _windows(frames: int, first: int) -> Iterator[range]:
    start, size = 0, first
    while start < frames:
        yield range(start, min(start + size, frames))
        start, size = start + size, min(GROWTH * size, LONGEST_WINDOW)


def _crop(x: np.ndarray, held: range, wanted: range) -> np.ndarray:
    """Return the `wanted` rows of an array that has the rows `held`."""
    return x[wanted.start - held.start : wanted.stop - held.start]
