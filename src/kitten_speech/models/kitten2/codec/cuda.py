"""audio_decode=tuned on a GPU: the flow and the vocoder as CUDA graphs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from kitten_speech.core.job import Poll
from kitten_speech.engine.rng import Rng
from kitten_speech.errors import LoadError
from kitten_speech.models.kitten2.codec import base, flow, staged, torch_layers, vocoder, weights
from kitten_speech.models.kitten2.codec.base import FRAMES_PER_TOKEN, MELS
from kitten_speech.models.kitten2.codec.graphs import Capture, PaddedNetwork
from kitten_speech.models.kitten2.codec.staged import StagedCodec
from kitten_speech.models.kitten2.codec.torch_layers import TorchLayers
from kitten_speech.models.kitten2.cuda.graph_pool import GraphPool
from kitten_speech.models.kitten2.voice.conditioning import CODEBOOK

# The lengths that get a graph. The shortest of each fits a stream's first window, and the longest fits any input.
FLOW_BUCKETS = (96, 160, 256, 384, 512, 768, 1024, 1280)  # tokens, with those of the voice's prompt
VOCODER_BUCKETS = (64, 96, 128, 192, staged.WINDOW_FRAMES + 2 * vocoder.REACH_FRAMES)  # frames
CHECK_TOKENS = 7
CHECK_SNR_DB = 70  # float32 sums in another order are far above this, and TF32 or a wrong mask is below


class CudaCodec(StagedCodec):
    def __init__(self, published: Mapping[str, Tensor], device: torch.device, capture: Capture) -> None:
        state = torch_layers.prepare(published, device)
        super().__init__(TorchLayers(state))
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
        rng = Rng(0)
        frames = FRAMES_PER_TOKEN * CHECK_TOKENS
        tokens = torch.randint(CODEBOOK, (CHECK_TOKENS,), generator=rng.cpu).to(self.device)
        voice = rng.torch_normal(frames, 2 * MELS).to(self.device)
        noise = rng.torch_normal(frames, MELS).to(self.device)
        mel = _checked("flow", self.flow_graphs, tokens, voice, noise)

        # This also sets up cuDNN for the pitch, which the first request would otherwise wait for.
        phases, hiss = (each.to(self.device) for each in base.source_noise(frames, rng))
        source, _ = base.source(self.pitch(mel.T), phases, hiss, self.mixer)
        _checked("vocoder", self.vocoder_graphs, mel, source)

    def _run_flow(self, tokens: Tensor, voice: Tensor, noise: Tensor, poll: Poll) -> Tensor:
        poll()
        return self.flow_graphs.replay(tokens, voice, noise)

    def _run_vocoder(self, mel: Tensor, source: Tensor, poll: Poll) -> Tensor:
        poll()
        return self.vocoder_graphs.replay(mel, source)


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
