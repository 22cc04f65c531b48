"""The codec's layers on the C kernel, which shares the tensors' memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kitten_speech.kernels import native
from kitten_speech.kernels.kernel_layers import KernelLayers
from kitten_speech.kernels.layers import IDENTITY, Activation
from kitten_speech.models.kitten2.codec.layers import FFT, HOP, CodecLayers


class CpuLayers(CodecLayers):
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        super().__init__({name: torch.from_numpy(array) for name, array in weights.items()})
        self.runtime = native.runtime(torch.get_num_threads())
        self._kernel = KernelLayers(weights, self.runtime)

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
        residuals = [each.numpy() for each in plus]
        out = self._kernel.convolve(
            name, x.numpy(), _on_arrays(activation), before=before, dilation=dilation, plus=residuals
        )
        return torch.from_numpy(out)

    def attend(self, qkv: Tensor, relative: tuple[Tensor, Tensor] | None = None) -> Tensor:
        arrays = None if relative is None else (relative[0].numpy(), relative[1].numpy())
        return torch.from_numpy(self._kernel.attend(qkv.numpy(), arrays))

    def apply(self, activation: Activation, x: Tensor) -> Tensor:
        return torch.from_numpy(self._kernel.apply(_on_arrays(activation), x.numpy()))

    def stft(self, signal: Tensor) -> Tensor:
        spectrum = torch.stft(signal, FFT, HOP, window=torch.hann_window(FFT), return_complex=True).T
        return torch.cat([spectrum.real, spectrum.imag], 1)

    def inverse_stft(self, real: Tensor, imaginary: Tensor) -> Tensor:
        return torch.istft(torch.complex(real, imaginary), FFT, HOP, window=torch.hann_window(FFT))


def _on_arrays(activation: Activation) -> Activation:
    parameters, affine = (tuple(each.numpy() for each in pair) for pair in (activation.parameters, activation.affine))
    return replace(activation, parameters=parameters, affine=affine)
