"""The tuned decoder's layers on the C kernel."""

import ctypes
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from kitten_speech.kernels import native
from kitten_speech.kernels.pointers import address, floats, runtime
from kitten_speech.models.kitten2.codec import winograd
from kitten_speech.models.kitten2.codec.layers import FFT, HOP, IDENTITY, Activation, Layers

SPAN = 64  # the inputs that share a scale, and also the size of an attention head. A block is SPAN x SPAN weights
BLOCK_BYTES = SPAN * (2 * SPAN + 4)  # int16 weights, and a float32 scale for each output
BLOCK_WORDS = BLOCK_BYTES // torch.int64.itemsize  # safetensors puts the widest type first, where it is aligned


def _pointers(activation: Activation, channels: int) -> native.Activation:
    if not activation.parameters:
        return native.Activation(activation.kind, None, None, activation.constant)
    first, second = activation.parameters
    return native.Activation(activation.kind, floats(first, channels), floats(second, channels), activation.constant)


class KernelLayers(Layers):
    """Runs the weights that `pack` made. There is one sequence and no padding, so there are no masks."""

    def __init__(self, weights: Mapping[str, Tensor], isa: str | None = None) -> None:
        super().__init__(weights)
        self.runtime = runtime(isa)
        self._c = native.library()
        self._runtime = ctypes.addressof(self.runtime)

    def pack(self, weight: Tensor, bias: Tensor | None, *, as_winograd: bool = False) -> dict[str, Tensor]:
        """A linear or convolution layer's entries in `weights`. Its inputs and outputs are padded to whole spans."""
        outputs, inputs = weight.shape[:2]
        weight = weight.reshape(outputs, inputs, -1).transpose(1, 2)  # [outputs, taps, inputs]
        taps = weight.shape[1]
        if bias is None:
            bias = torch.zeros(outputs)

        spare_outputs, spare_inputs = -outputs % SPAN, -inputs % SPAN
        bias = functional.pad(bias, (0, spare_outputs))
        weight = functional.pad(weight, (0, spare_inputs, 0, 0, 0, spare_outputs))
        if as_winograd:
            weight = winograd.transform_taps(weight)
        weight = weight.contiguous()

        outputs, *tap_shape, inputs = weight.shape
        blocks = torch.empty(outputs // SPAN, *tap_shape, inputs // SPAN, BLOCK_WORDS, dtype=torch.int64)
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
        blocks = self.weights[f"{name}.blocks"]
        output_spans, *_, stored_taps, input_spans, _ = blocks.shape
        rows, inputs, outputs = x.shape[0], input_spans * SPAN, output_spans * SPAN
        is_winograd = f"{name}.taps" in self.weights
        if is_winograd:
            taps, points = int(self.weights[f"{name}.taps"]), winograd.POINTS
        else:
            taps, points = stored_taps, 1
        reach = (taps - 1) * dilation
        if before is None:
            before = reach // 2
        if not 0 <= before <= reach:
            raise ValueError(f"{name} cannot be padded by {before}")
        if x.shape[1] % SPAN:
            x = functional.pad(x, (0, -x.shape[1] % SPAN)).contiguous()
        out = x.new_empty(rows, outputs)
        layer = native.Convolution(
            x=floats(x, rows * inputs),
            activation=_pointers(activation, inputs),
            blocks=address(blocks, torch.int64, output_spans * points * stored_taps * input_spans * BLOCK_WORDS),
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
        if is_winograd:
            to_points, from_points = winograd.TO_POINTS.data_ptr(), winograd.FROM_POINTS.data_ptr()
            native.check(self._c.ks_convolve_winograd(self._runtime, ctypes.byref(layer), to_points, from_points))
        else:
            native.check(self._c.ks_convolve(self._runtime, ctypes.byref(layer)))
        return out

    def attend(self, qkv: Tensor, relative: tuple[Tensor, Tensor] | None = None) -> Tensor:
        rows = qkv.shape[0]
        heads = qkv.shape[1] // (3 * SPAN)
        width = heads * SPAN
        positions_address = shift_address = None
        if relative is not None:
            position_keys, shift = relative
            positions_address = floats(position_keys, (2 * rows - 1) * width)
            shift_address = floats(shift, width)
        out = qkv.new_empty(rows, width)
        status = self._c.ks_attend_all(
            self._runtime, floats(qkv, 3 * rows * width), positions_address, shift_address, out.data_ptr(), rows, heads
        )
        native.check(status)
        return out

    def apply(self, activation: Activation, x: Tensor) -> Tensor:
        rows, channels = x.shape
        out = torch.empty_like(x)
        layer = native.Convolution(
            x=floats(x, rows * (channels - channels % SPAN)),  # which refuses a row that is not whole spans
            activation=_pointers(activation, channels),
            out=out.data_ptr(),
            rows=rows,
            inputs=channels,
        )
        self._c.ks_activate(self._runtime, ctypes.byref(layer))
        return out

    def stft(self, signal: Tensor) -> Tensor:
        spectrum = torch.stft(signal, FFT, HOP, window=torch.hann_window(FFT), return_complex=True).T
        return torch.cat([spectrum.real, spectrum.imag], 1)

    def inverse_stft(self, real: Tensor, imaginary: Tensor) -> Tensor:
        return torch.istft(torch.complex(real, imaginary), FFT, HOP, window=torch.hann_window(FFT))
