"""The layers in which the flow and the vocoder are written. The C kernel implements them, and so does plain torch.

Activations are [rows, channels] throughout, where a row is a step in time.
"""

import enum
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

HEAD_SIZE = 64
FFT, HOP = 16, 4  # of the vocoder's STFT, in samples
BINS = FFT // 2 + 1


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
    parameters: tuple[Tensor, ...] = ()  # two values for each channel, or none


IDENTITY, GELU, SILU = Activation(Kind.IDENTITY), Activation(Kind.GELU), Activation(Kind.SILU)


def leaky_relu(slope: float = 0.01) -> Activation:
    return Activation(Kind.LEAKY_RELU, slope)


class Layers(ABC):
    """Runs layers by their names in the checkpoint. Each implementation has its own form of `weights`."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights

    @abstractmethod
    def convolve(
        self,
        name: str,
        x: Tensor,
        activation: Activation = IDENTITY,
        *,
        before: int | None = None,
        dilation: int = 1,
        plus: Tensor | None = None,
    ) -> Tensor:
        """`plus` + layer(activation(x)), with as many rows as `x`. Spare channels may follow the layer's own.

        The taps are centred, unless `before` says how many rows of zeros go in front.
        """

    @abstractmethod
    def attend(self, qkv: Tensor, relative: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """Full attention. A row of `qkv` is its queries, keys and values side by side.

        `relative` is the keys of the 2 * rows - 1 relative positions, and what the queries add to meet them.
        """

    @abstractmethod
    def apply(self, activation: Activation, x: Tensor) -> Tensor:
        """Apply an activation alone, where no layer follows that could apply it to its input."""

    @abstractmethod
    def stft(self, signal: Tensor) -> Tensor:
        """A row for every HOP samples, and one more. It has the BINS real parts, and then the imaginary ones."""

    @abstractmethod
    def inverse_stft(self, real: Tensor, imaginary: Tensor) -> Tensor:
        """The signal of a spectrum whose parts are [BINS, rows]."""

    def linear(self, name: str, x: Tensor, activation: Activation = IDENTITY, *, plus: Tensor | None = None) -> Tensor:
        """A convolution of one tap."""
        return self.convolve(name, x, activation, plus=plus)

    def norm(self, name: str, eps: float = 1e-5) -> Activation:
        return Activation(Kind.LAYER_NORM, eps, self.plain(name))

    def normed_mish(self, name: str, eps: float = 1e-5) -> Activation:
        return Activation(Kind.NORMED_MISH, eps, self.plain(name))

    def snake(self, name: str) -> Activation:
        return Activation(Kind.SNAKE, parameters=self.weights[f"{name}.snake"].unbind())

    def plain(self, name: str) -> tuple[Tensor, Tensor]:
        """The weight and bias of a layer that keeps its published form."""
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
