"""audio_decode=tuned on a GPU: the vocoder, and the flow of a whole chunk, as CUDA graphs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from kitten_speech.core.job import Poll, never_cancelled
from kitten_speech.engine.rng import Rng
from kitten_speech.errors import LoadError
from kitten_speech.models.kitten2.codec import flow, staged, torch_layers, vocoder, weights
from kitten_speech.models.kitten2.codec.base import FRAMES_PER_TOKEN, MELS, SAMPLES_PER_FRAME
from kitten_speech.models.kitten2.codec.context import Contexts
from kitten_speech.models.kitten2.codec.graphs import Capture, PaddedNetwork
from kitten_speech.models.kitten2.codec.layers import Array
from kitten_speech.models.kitten2.codec.precision import default_precision
from kitten_speech.models.kitten2.codec.source import SINE_AMPLITUDE
from kitten_speech.models.kitten2.codec.staged import StagedCodec
from kitten_speech.models.kitten2.codec.torch_layers import TorchLayers
from kitten_speech.models.kitten2.cuda.graph_pool import GraphPool
from kitten_speech.models.kitten2.voice.conditioning import CODEBOOK

# The lengths that get a graph. The longest of each fits any input.
FLOW_BUCKETS = (96, 160, 256, 384, 512, 768, 1024, 1280)  # tokens, with those of the voice's prompt
VOCODER_BUCKETS = (64, 96, 128, 192, staged.WINDOW_FRAMES + 2 * vocoder.REACH_FRAMES)  # frames
CHECK_TOKENS = 7
CHECK_SNR_DB = 70  # float32 sums in another order are far above this, and TF32 or a wrong mask is below


class CudaCodec(StagedCodec):
    def __init__(self, published: Mapping[str, np.ndarray], device: torch.device, capture: Capture) -> None:
        state = torch_layers.prepare(published, device)
        super().__init__(TorchLayers(state))
        self.device = device
        self.flow_graphs = PaddedNetwork(flow.network, state, FLOW_BUCKETS, capture)
        self.vocoder_graphs = PaddedNetwork(vocoder.network, state, VOCODER_BUCKETS, capture)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Load the decoder, capture its shortest graphs and check them."""
        try:
            with weights.reading(path):
                codec = cls(weights.read(path), torch.device("cuda"), GraphPool().capture)
                codec.check()
        except RuntimeError as error:  # which torch raises for CUDA's errors
            reason = str(error).strip().partition("\n")[0]
            raise _refusal(f"cannot run its graphs on this GPU: {reason}") from error
        return codec

    def check(self) -> None:
        """Raise LoadError unless each network's graph gives what that network gives uncaptured and unpadded."""
        rng, on_device = Rng(0), self.net.from_numpy
        frames = FRAMES_PER_TOKEN * CHECK_TOKENS
        tokens = on_device(rng.tokens.integers(CODEBOOK, size=CHECK_TOKENS))
        voice, noise = on_device(rng.normal(frames, 2 * MELS)), on_device(rng.normal(frames, MELS))
        mel = _checked("flow", self.flow_graphs, tokens, voice, noise)
        source = on_device(SINE_AMPLITUDE * rng.normal(frames * SAMPLES_PER_FRAME))
        _checked("vocoder", self.vocoder_graphs, mel, source)

    def _run_flow(self, tokens: Tensor, voice: Tensor, noise: Tensor, poll: Poll, contexts: Contexts | None) -> Array:
        poll()
        if contexts is None:
            return self.flow_graphs.replay(tokens, voice, noise)
        with default_precision(self.device):  # without a pause, in which the program would find its flag changed
            return flow.network(self.net, tokens, voice, noise, never_cancelled, contexts)

    def _run_pitch(self, mel: Tensor) -> Array:
        with default_precision(self.device):
            return vocoder.pitch(self.net, mel)

    def _run_vocoder(self, mel: Tensor, source: Tensor, poll: Poll, first_frame: int) -> Tensor:
        poll()
        return self.vocoder_graphs.replay(mel, source)[first_frame * SAMPLES_PER_FRAME :]


def snr_db(ours: Tensor, expected: Tensor) -> float:
    """The signal-to-noise ratio of `ours`. It is NaN if either tensor holds a NaN."""
    signal = expected.double().square().sum().clamp(min=1e-30)
    noise = (ours - expected).double().square().sum().clamp(min=1e-30)
    return float(10 * (signal / noise).log10())


def _checked(name: str, network: PaddedNetwork, *inputs: Tensor) -> Tensor:
    expected = network.uncaptured(*inputs)
    snr = snr_db(network.replay(*inputs), expected)
    if not snr >= CHECK_SNR_DB:  # true of NaN too
        raise _refusal(f"failed its check: the {name}'s graph is {snr:.0f} dB from plain torch, not {CHECK_SNR_DB}")
    return expected


def _refusal(reason: str) -> LoadError:
    return LoadError(f"audio_decode tuned {reason.rstrip('.')}. Use audio_decode reference.")
