"""The layers in which the flow and the vocoder are written: the shared ones on torch's tensors, and an STFT."""

from abc import abstractmethod

from torch import Tensor

from kitten_speech.kernels.layers import Layers

HEAD_SIZE = 64
FFT, HOP = 16, 4  # of the vocoder's STFT, in samples
BINS = FFT // 2 + 1


class CodecLayers(Layers[Tensor]):
    @abstractmethod
    def stft(self, signal: Tensor) -> Tensor:
        """Return a row for every HOP samples, and one more. It has the BINS real parts, and then the imaginary ones."""

    @abstractmethod
    def inverse_stft(self, real: Tensor, imaginary: Tensor) -> Tensor:
        """Return the signal of a spectrum whose parts are [BINS, rows]."""
