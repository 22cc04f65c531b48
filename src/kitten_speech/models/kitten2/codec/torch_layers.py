"""The tuned decoder's layers in plain torch, for a GPU. Nothing here reads from the device or copies to it.

Convolutions are matrix products and the STFT is one too, so that cuDNN and cuFFT have no say in the bits.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from kitten_speech.kernels.layers import IDENTITY, Activation, Kind
from kitten_speech.models.kitten2.codec import weights
from kitten_speech.models.kitten2.codec.layers import BINS, FFT, HEAD_SIZE, HOP, CodecLayers
from kitten_speech.models.kitten2.codec.weights import State

QUERY_BLOCK = 256  # for all of the longest chunk's queries at once, the relative positions' scores would take 630 MB


def prepare(published: Mapping[str, Tensor], device: torch.device) -> State:
    """The weights for `TorchLayers`. Those of a convolution are [taps, outputs, inputs]."""
    state = weights.fold(published, device)
    for name in weights.convolutions(state):
        weight = state[f"{name}.weight"]
        state[f"{name}.weight"] = weight.reshape(*weight.shape[:2], -1).permute(2, 0, 1).contiguous()
    return state | {name: matrix.float().to(device) for name, matrix in _stft_matrices().items()}


def _stft_matrices() -> State:
    """Both transforms are linear, so their matrices are what they make of the unit vectors."""
    window = torch.hann_window(FFT, dtype=torch.float64)
    forward = torch.fft.rfft(torch.diag(window))
    units = torch.eye(BINS, dtype=torch.complex128)
    inverse = torch.fft.irfft(torch.cat([units, 1j * units])) * window
    return {
        "stft.forward": torch.cat([forward.real, forward.imag], 1),
        "stft.inverse": inverse,
        "stft.energy": window.square(),
    }


@dataclass(frozen=True)
class Padding:
    """A network's first input has `size` rows, and only the first `length` count. Other tensors are in proportion."""

    size: int
    length: Tensor  # on the device, so that one graph serves every length

    def real_rows(self, rows: int) -> Tensor:
        """How many of a tensor's `rows` count. The one row that a centred STFT adds does."""
        rate, added = divmod(rows, self.size)
        return self.length * rate + added


class TorchLayers(CodecLayers):
    """With `padding`, the real rows of a result do not depend on what finite values the others hold.

    It remembers its masks, so it serves one run of a network.
    """

    def __init__(self, weights: Mapping[str, Tensor], padding: Padding | None = None) -> None:
        super().__init__(weights)
        self._padding = padding
        self._masks: dict[int, Tensor] = {}
        self._key_biases: dict[int, Tensor] = {}

    def convolve(
        self,
        name: str,
        x: Tensor,
        activation: Activation = IDENTITY,
        *,
        before: int | None = None,
        dilation: int = 1,
        plus: Sequence[Tensor] = (),
    ) -> Tensor:
        taps = self.weights[f"{name}.weight"]
        rows = len(x)
        reach = (len(taps) - 1) * dilation
        if before is None:
            before = reach // 2
        x = self.apply(activation, x)
        if before < reach:  # a layer that never looks ahead cannot see the padding
            x = self._zero_padding(x)
        if reach:
            x = functional.pad(x, (0, 0, before, reach - before))
        out = functional.linear(x[:rows], taps[0], self.weights.get(f"{name}.bias"))
        for tap in range(1, len(taps)):
            out.addmm_(x.narrow(0, tap * dilation, rows), taps[tap].T)
        for residual in plus:
            out += residual
        return out

    def attend(self, qkv: Tensor, relative: tuple[Tensor, Tensor] | None = None) -> Tensor:
        queries, keys, values = (_heads(part) for part in qkv.chunk(3, 1))
        key_bias = self._key_bias(qkv)
        if relative is None:
            attended = functional.scaled_dot_product_attention(queries, keys, values, key_bias)
        else:
            position_keys, shift = relative
            attended = _attend_relative(queries, keys, values, key_bias, _heads(position_keys), _heads(shift[None]))
        return attended[0].transpose(0, 1).flatten(1)

    def apply(self, activation: Activation, x: Tensor) -> Tensor:
        if activation.affine:
            scale, shift = activation.affine
            x = torch.addcmul(shift, x, scale)
        match activation.kind:
            case Kind.IDENTITY:
                return x
            case Kind.LAYER_NORM:
                return _layer_norm(activation, x)
            case Kind.NORMED_MISH:
                return functional.mish(_layer_norm(activation, x))
            case Kind.GELU:
                return functional.gelu(x)
            case Kind.SILU:
                return functional.silu(x)
            case Kind.LEAKY_RELU:
                return functional.leaky_relu(x, activation.constant)
            case Kind.SNAKE:
                frequency, amplitude = activation.parameters
                return torch.addcmul(x, amplitude, (x * frequency).sin_().square_())

    def stft(self, signal: Tensor) -> Tensor:
        """The signal is reflected at its start, and at its real end."""
        real_length = len(signal) if self._padding is None else self._padding.real_rows(len(signal))
        last = real_length - 1
        indices = torch.arange(-FFT // 2, len(signal) + FFT // 2, device=signal.device).abs()
        indices = torch.minimum(indices, 2 * last - indices).clamp(min=0)
        windows = signal.index_select(0, indices).unfold(0, FFT, HOP).contiguous()
        return self._zero_padding(windows @ self.weights["stft.forward"])

    def inverse_stft(self, real: Tensor, imaginary: Tensor) -> Tensor:
        """Written out, because torch.istft reads from the device, which a graph cannot do."""
        windows = torch.cat([real, imaginary]).T @ self.weights["stft.inverse"]
        signal = _overlap_add(self._zero_padding(windows))
        energy = _overlap_add(self._zero_padding(self.weights["stft.energy"].expand(len(windows), FFT)))
        return (signal / energy.clamp(min=1e-11))[FFT // 2 : -FFT // 2]

    def _zero_padding(self, x: Tensor) -> Tensor:
        """Past the real end, a layer must find the zeros that it would find without padding."""
        if self._padding is None:
            return x
        return x.masked_fill(self._is_padding(x)[:, None], 0)

    def _key_bias(self, qkv: Tensor) -> Tensor:
        """What attention adds to each key's score, so that those of the padding get no weight."""
        rows = len(qkv)
        if rows not in self._key_biases:
            bias = qkv.new_zeros(1, 1, 1, rows)
            if self._padding is not None:
                bias.masked_fill_(self._is_padding(qkv), -math.inf)
            self._key_biases[rows] = bias
        return self._key_biases[rows]

    def _is_padding(self, x: Tensor) -> Tensor:
        assert self._padding is not None
        rows = len(x)
        if rows not in self._masks:
            self._masks[rows] = torch.arange(rows, device=x.device) >= self._padding.real_rows(rows)
        return self._masks[rows]


def _layer_norm(norm: Activation, x: Tensor) -> Tensor:
    gain, bias = norm.parameters
    return functional.layer_norm(x, gain.shape, gain, bias, norm.constant)


def _heads(x: Tensor) -> Tensor:
    """From [rows, channels] to [1, heads, rows, HEAD_SIZE]."""
    return torch.unflatten(x, 1, (-1, HEAD_SIZE)).transpose(0, 1)[None]


def _attend_relative(
    queries: Tensor, keys: Tensor, values: Tensor, key_bias: Tensor, position_keys: Tensor, shift: Tensor
) -> Tensor:
    """Query i meets key j at the relative position number rows - 1 - i + j."""
    rows = keys.shape[2]
    pieces = []
    shifted = (queries + shift) / math.sqrt(HEAD_SIZE)
    for start in range(0, rows, QUERY_BLOCK):
        end = min(start + QUERY_BLOCK, rows)
        positions_met = position_keys[:, :, rows - end : 2 * rows - 1 - start]
        bias = _by_key(shifted[:, :, start:end] @ positions_met.mT, rows) + key_bias
        pieces.append(functional.scaled_dot_product_attention(queries[:, :, start:end], keys, values, bias))
    return torch.cat(pieces, 2)


def _by_key(scores: Tensor, keys: int) -> Tensor:
    """From scores by relative position to scores by key: each query's row starts one place before the last one's."""
    _, heads, queries, _ = scores.shape
    batch_stride, head_stride, query_stride, _ = scores.stride()
    first_row = scores[..., queries - 1 :]
    return first_row.as_strided((1, heads, queries, keys), (batch_stride, head_stride, query_stride - 1, 1))


def _overlap_add(windows: Tensor) -> Tensor:
    """Add up rows of FFT samples that start HOP apart."""
    samples = (len(windows) - 1) * HOP + FFT
    return functional.fold(windows.T, (1, samples), (1, FFT), stride=(1, HOP)).flatten()
