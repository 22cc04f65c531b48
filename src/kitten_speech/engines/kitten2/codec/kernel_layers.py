"""The tuned decoder's layers on the C kernel."""

import ctypes
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from kitten_speech.engines.kitten2 import native
from kitten_speech.engines.kitten2.codec import winograd
from kitten_speech.engines.kitten2.codec.layers import FFT, HOP, IDENTITY, Activation, Layers
from kitten_speech.engines.kitten2.pointers import address, floats, runtime

SPAN = 64
BLOCK_BYTES = SPAN * (2 * SPAN + 4)  # int16 weights, and a float32 scale for each output
BLOCK_WORDS = BLOCK_BYTES // torch.int64.itemsize  # safetensors puts the widest type first, where it is aligned


def _pointers(activation: Activation, channels: int) -> native.Activation:
    first, second = [floats(values, channels) for values in activation.parameters] or (None, None)
    return native.Activation(activation.kind, first, second, activation.constant)


class KernelLayers(Layers):
    """Runs the weights that `pack` made. There is one sequence and no padding, so there are no masks."""

    def __init__(self, weights: Mapping[str, Tensor], isa: str | None = None) -> None:
        super().__init__(weights)
        self.runtime, self._c = runtime(isa), native.library()
        self._runtime = ctypes.addressof(self.runtime)

    def pack(self, weight: Tensor, bias: Tensor | None, *, as_winograd: bool = False) -> dict[str, Tensor]:
        """A linear or convolution layer's entries in `weights`. Both sides are padded to whole spans."""
        weight = weight.reshape(len(weight), weight.shape[1], -1).transpose(1, 2)
        taps, more_outputs = weight.shape[1], -len(weight) % SPAN
        bias = functional.pad(torch.zeros(len(weight)) if bias is None else bias, (0, more_outputs))
        weight = functional.pad(weight, (0, -weight.shape[2] % SPAN, 0, 0, 0, more_outputs))
        weight = (winograd.transform_taps(weight) if as_winograd else weight).contiguous()
        outputs, *middle, inputs = weight.shape
        blocks = torch.empty(outputs // SPAN, *middle, inputs // SPAN, BLOCK_WORDS, dtype=torch.int64)
        source = floats(weight, weight.numel())
        self._c.ks_pack_blocks(self._runtime, source, blocks.data_ptr(), outputs, weight[0].numel())
        if as_winograd:
            return {"blocks": blocks, "bias": bias, "taps": torch.tensor(taps, dtype=torch.int32)}
        return {"blocks": blocks, "bias": bias}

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
        blocks, winograd_taps = self.weights[f"{name}.blocks"], self.weights.get(f"{name}.taps")
        strips, *_, stored_taps, groups, _ = blocks.shape
        rows, inputs, outputs = x.shape[0], groups * SPAN, strips * SPAN
        taps, points = (stored_taps, 1) if winograd_taps is None else (int(winograd_taps), winograd.POINTS)
        reach = (taps - 1) * dilation
        before = reach // 2 if before is None else before
        if not 0 <= before <= reach:
            raise ValueError(f"{name} cannot be padded by {before}")
        if x.shape[1] % SPAN:
            x = functional.pad(x, (0, -x.shape[1] % SPAN)).contiguous()
        out = x.new_empty(rows, outputs)
        layer = native.Convolution(
            x=floats(x, rows * inputs),
            activation=_pointers(activation, inputs),
            blocks=address(blocks, torch.int64, strips * points * stored_taps * groups * BLOCK_WORDS),
            bias=floats(self.weights[f"{name}.bias"], outputs),
            residual=None if plus is None else floats(plus, rows * outputs),
            out=out.data_ptr(),
            rows=rows,
            inputs=inputs,
            outputs=outputs,
            taps=stored_taps,
            dilation=dilation,
            before=before,
        )
        if winograd_taps is None:
            native.check(self._c.ks_convolve(self._runtime, ctypes.byref(layer)))
        else:
            transforms = winograd.TO_POINTS.data_ptr(), winograd.FROM_POINTS.data_ptr()
            native.check(self._c.ks_convolve_winograd(self._runtime, ctypes.byref(layer), *transforms))
        return out

    def attend(self, qkv: Tensor, relative: tuple[Tensor, Tensor] | None = None) -> Tensor:
        rows, heads = qkv.shape[0], qkv.shape[1] // (3 * SPAN)
        out, width = qkv.new_empty(rows, heads * SPAN), heads * SPAN
        terms = (floats(relative[0], (2 * rows - 1) * width), floats(relative[1], width)) if relative else (None, None)
        source = floats(qkv, 3 * rows * width)
        native.check(self._c.ks_attend_all(self._runtime, source, *terms, out.data_ptr(), rows, heads))
        return out

    def apply(self, activation: Activation, x: Tensor) -> Tensor:
        (rows, channels), out = x.shape, torch.empty_like(x)
        source = floats(x, rows * (channels - channels % SPAN))
        layer = native.Convolution(
            source, _pointers(activation, channels), out=out.data_ptr(), rows=rows, inputs=channels
        )
        self._c.ks_activate(self._runtime, ctypes.byref(layer))
        return out

    def stft(self, signal: Tensor) -> Tensor:
        spectrum = torch.stft(signal, FFT, HOP, window=torch.hann_window(FFT), return_complex=True).T
        return torch.cat([spectrum.real, spectrum.imag], 1)

    def inverse_stft(self, real: Tensor, imaginary: Tensor) -> Tensor:
        return torch.istft(torch.complex(real, imaginary), FFT, HOP, window=torch.hann_window(FFT))
