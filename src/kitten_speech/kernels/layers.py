"""The layers in which the audio decoders are written. The C kernel implements them on NumPy arrays, and torch on a GPU.

Activations are [rows, channels] throughout, where a row is a step in time.
"""

import enum
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar


class _Indexable(Protocol):
    def __getitem__(self, index: Any, /) -> Any: ...


Array = TypeVar("Array", bound=_Indexable)


class Kind(enum.IntEnum):
    """The activation functions, numbered as in csrc/kernel.h."""

    IDENTITY = 0
    LAYER_NORM = 1
    NORMED_MISH = 2
    GELU = 3
    SILU = 4
    LEAKY_RELU = 5
    SNAKE = 6


@dataclass(frozen=True)
class Activation:
    """What a layer's input goes through first. The kernel applies it while it rounds that input to integers."""

    kind: Kind
    constant: float = 0  # a norm's eps, or a leaky ReLU's slope
    parameters: tuple[Any, ...] = ()  # two arrays with a value for each channel, or none
    affine: tuple[Any, ...] = ()  # a scale and a shift for each channel, which come before all else, or none


IDENTITY, GELU, SILU = Activation(Kind.IDENTITY), Activation(Kind.GELU), Activation(Kind.SILU)


def leaky_relu(slope: float = 0.01) -> Activation:
    return Activation(Kind.LEAKY_RELU, slope)


class Layers(ABC, Generic[Array]):
    """Runs layers by their names in the checkpoint. Each implementation has its own form of `weights`."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights

    @abstractmethod
    def convolve(
        self,
        name: str,
        x: Array,
        activation: Activation = IDENTITY,
        *,
        before: int | None = None,
        dilation: int = 1,
        plus: Sequence[Array] = (),
    ) -> Array:
        """Return layer(activation(x)) with as many rows as `x`, and up to two arrays in `plus` added to it.

        The taps are centred, unless `before` says how many rows of zeros go in front. Spare channels of zeros may
        follow the layer's own.
        """

    @abstractmethod
    def attend(self, qkv: Array, relative: tuple[Array, Array] | None = None) -> Array:
        """Let every row attend to every row. A row of `qkv` is its queries, keys and values side by side.

        `relative` is the keys of the 2 * rows - 1 relative positions, and what the queries add to meet them.
        """

    @abstractmethod
    def attend_blocks(
        self, qkv: Array, block: int, earlier: Sequence[Array], relative: tuple[Array, Array] | None = None
    ) -> tuple[Array, Array]:
        """Let each row attend to its own block of `block` rows and all before it. `qkv` starts a block.

        Also returns the keys and values of `qkv`, with an entry for each block. `earlier` holds those of the full
        blocks before it. `relative` has a key for each distance back to a row, from the largest down to 1 - rows.
        """

    @abstractmethod
    def apply(self, activation: Activation, x: Array) -> Array:
        """Apply an activation alone, where no layer follows that could apply it to its input."""

    def linear(self, name: str, x: Array, activation: Activation = IDENTITY, *, plus: Sequence[Array] = ()) -> Array:
        """Run a convolution of one tap."""
        return self.convolve(name, x, activation, plus=plus)

    def norm(self, name: str, eps: float = 1e-5) -> Activation:
        return Activation(Kind.LAYER_NORM, eps, self.plain(name))

    def normed_mish(self, name: str, eps: float = 1e-5) -> Activation:
        return Activation(Kind.NORMED_MISH, eps, self.plain(name))

    def snake(self, name: str) -> Activation:
        frequency_and_amplitude = self.weights[f"{name}.snake"]
        return Activation(Kind.SNAKE, parameters=(frequency_and_amplitude[0], frequency_and_amplitude[1]))

    def plain(self, name: str) -> tuple[Array, Array]:
        """Return the weight and bias of a layer that keeps its published form."""
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
