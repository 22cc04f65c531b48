"""Piper's HiFi-GAN generator. It has no norm, so it runs in windows, whose samples are those of one run.

The flow before it stays in onnxruntime, since it magnifies the kernel's rounding by up to 50 dB.
"""

import itertools
import math
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.kernels.layers import leaky_relu
from kitten_speech.models.phoneme.decoder import Decoder, Inputs, Unrecognized, Weights
from kitten_speech.models.phoneme.session import RequestState

if TYPE_CHECKING:
    from kitten_speech.models.phoneme.graph import Graph

FIRST_WINDOW, GROWTH, LONGEST_WINDOW = 24, 2, 512  # in frames, of which a second has 62 or 86
SLOPE = 0.1


@dataclass(frozen=True)
class _Stage:
    """A transposed convolution, and then the mean of some residual blocks."""

    upsampling: str
    blocks: list[list[list[str]]]  # each block's steps. A step is one or two layers, whose result is added to its input


class HifiGanDecoder(Decoder):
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
        """Cut before the first activation, where a voice with several speakers has already added its speaker."""
        activation = graph.producer(graph.layer("dec.ups.0").input)
        return {"frames": activation.input[0]}

    @staticmethod
    def pack(graph: "Graph") -> Weights:
        weights = graph.pack("dec.conv_post")
        for stage in _stages(graph):
            weights |= graph.pack_upsampling(stage.upsampling)
            for name in (name for block in stage.blocks for step in block for name in step):
                weights |= graph.pack(name)
        return weights

    def decode(self, inputs: Inputs, state: RequestState, *, windowed: bool) -> tuple[int, Iterator[Samples]]:
        x = np.ascontiguousarray(inputs["frames"][0].T)
        windows = _windows(len(x), FIRST_WINDOW if windowed else LONGEST_WINDOW)
        return len(x) * self._samples_per_frame, (self._samples(x, frames, state) for frames in windows)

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


def _count(names: Container[str], pattern: str) -> int:
    """Count the names that are `pattern` with 0, 1 and so on in its braces."""
    return next(index for index in itertools.count() if pattern.format(index) not in names)


def _windows(frames: int, first: int) -> Iterator[range]:
    start, size = 0, first
    while start < frames:
        yield range(start, min(start + size, frames))
        start, size = start + size, min(GROWTH * size, LONGEST_WINDOW)


def _crop(x: np.ndarray, held: range, wanted: range) -> np.ndarray:
    """Return the `wanted` rows of an array that has the rows `held`."""
    return x[wanted.start - held.start : wanted.stop - held.start]
