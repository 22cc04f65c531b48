"""audio_decode=tuned on a GPU: the flow and the vocoder as CUDA graphs, on a CUDA stream of their own."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from kitten_speech.audio.snr import snr_db
from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Poll, never_cancelled
from kitten_speech.engine.rng import Rng
from kitten_speech.errors import LoadError
from kitten_speech.models.kitten2.codec import flow, staged, torch_layers, vocoder, weights
from kitten_speech.models.kitten2.codec.base import (
    BLOCK_TOKENS,
    FRAMES_PER_TOKEN,
    LOOKAHEAD,
    MELS,
    SAMPLES_PER_FRAME,
    Floats,
)
from kitten_speech.models.kitten2.codec.commit_graphs import CommitGraphs
from kitten_speech.models.kitten2.codec.context import FlowCache
from kitten_speech.models.kitten2.codec.graphs import Capture, PaddedNetwork
from kitten_speech.models.kitten2.codec.precision import matmul_precision
from kitten_speech.models.kitten2.codec.source import draw_phases, source_signal
from kitten_speech.models.kitten2.codec.staged import StagedCodec
from kitten_speech.models.kitten2.codec.torch_layers import TorchLayers
from kitten_speech.models.kitten2.cuda.graph_pool import GraphPool, new_stream
from kitten_speech.models.kitten2.voice.conditioning import CODEBOOK, X_VECTOR, Conditioning

# The lengths that get a graph. The longest of each fits any input.
FLOW_BUCKETS = (160, 256, 384, 512, 768, 1024, 1280)  # tokens, with those of the voice's prompt
COMMIT_BUCKETS = (288, 384, 512, 768, 1024, 1312)  # the same, and a whole replay of a stream's flow
VOCODER_BUCKETS = (32, 64, 96, 128, 192, staged.WINDOW_FRAMES + 2 * vocoder.REACH_FRAMES)  # frames
CHECK_TOKENS = 4
CHECK_SNR_DB = 50  # from plain float32, as in the gate. TF32 is above this, and a wrong mask is below


class CudaCodec(StagedCodec):
    """Its inputs and results are on the host, so its stream never has to wait for another."""

    net: TorchLayers

    def __init__(
        self, published: Mapping[str, np.ndarray], device: torch.device, capture: Capture, *, tf32: bool = True
    ) -> None:
        """With `tf32`, the convolutions use TF32, as kittenml's do. Those of the pitch never do."""
        self._stream = new_stream()
        with torch.cuda.stream(self._stream):
            state = torch_layers.prepare(published, device)
            super().__init__(TorchLayers(state))
            self._commit_graphs = CommitGraphs(self.net, COMMIT_BUCKETS, capture, tf32=tf32)
        self._flow_graphs = PaddedNetwork(flow.network, state, FLOW_BUCKETS, capture, tf32=tf32)
        self._vocoder_graphs = PaddedNetwork(vocoder.network, state, VOCODER_BUCKETS, capture, tf32=tf32)

    @classmethod
    def load(cls, path: Path, *, streams: bool) -> Self:
        """Load the decoder, capture its graphs and check them. Without `streams`, those of commits are left out."""
        try:
            with weights.reading(path):
                codec = cls(weights.read(path), torch.device("cuda"), GraphPool().capture)
                codec.capture_all(streams=streams)
                codec.check(streams=streams)
        except RuntimeError as error:  # which torch raises for CUDA's errors
            reason = str(error).strip().partition("\n")[0]
            raise _refusal(f"cannot run its graphs on this GPU: {reason}") from error
        return codec

    def capture_all(self, *, streams: bool) -> None:
        """Capture every bucket now, so that no request waits for that."""
        with torch.cuda.stream(self._stream):
            frames = self.net.from_numpy(np.zeros((FRAMES_PER_TOKEN, MELS), np.float32))
            self._flow_graphs.capture_all(frames.new_zeros(1, dtype=torch.long), frames.repeat(1, 2), frames)
            self._vocoder_graphs.capture_all(frames[:1], frames.new_zeros(SAMPLES_PER_FRAME))
            if streams:
                self._commit_graphs.capture_all()
            self._stream.synchronize()

    def check(self, *, streams: bool) -> None:
        """Raise LoadError unless the graphs give what the networks give uncaptured, unpadded and in float32."""
        voice = example_voice(1)
        snrs = self.whole_snrs_db(voice, CHECK_TOKENS)
        if streams:
            snrs["block-causal flow"] = self.commits_snr_db(voice, BLOCK_TOKENS + CHECK_TOKENS, [BLOCK_TOKENS])
        for name, snr in snrs.items():
            if not snr >= CHECK_SNR_DB:  # true of NaN too
                raise _refusal(f"failed its check: the {name} is {snr:.0f} dB from plain torch, not {CHECK_SNR_DB}")

    def whole_snrs_db(self, voice: Conditioning, tokens: int) -> dict[str, float]:
        """Compare the flow and the vocoder with plain torch, on a chunk of random tokens."""
        codes, noise = _example_inputs(voice, tokens)
        with self._plain() as plain:
            mel, rng = plain.flow(voice, codes, noise, never_cancelled), Rng(0)
            hiss = rng.normal(len(mel), SAMPLES_PER_FRAME)
            source = source_signal(self.pitch(mel), draw_phases(rng), hiss, self.mixer)
            wave = plain.vocode(mel, source, never_cancelled)
        return {
            "flow": snr_db(self.flow(voice, codes, noise, never_cancelled), mel),
            "vocoder": snr_db(self.vocode(mel, source, never_cancelled), wave),
        }

    def commits_snr_db(self, voice: Conditioning, tokens: int, ends: Sequence[int]) -> float:
        """Do the same for a stream's flow, with commits that end at these tokens and then a last one."""
        codes, noise = _example_inputs(voice, tokens)
        prompt = voice.prompt_tokens.tolist()

        def committed(codec: StagedCodec) -> Floats:
            cache, mels = FlowCache(), []
            for end in [*ends, len(codes)]:
                known, frames = [*prompt, *codes[: end + LOOKAHEAD]], FRAMES_PER_TOKEN * (len(prompt) + end)
                mels.append(codec.flow_rows(voice, known, noise[:frames], never_cancelled, cache))
            return np.concatenate(mels)

        with self._plain() as plain:
            expected = committed(plain)
        return snr_db(committed(self), expected)

    def flow_rows(
        self, voice: Conditioning, tokens: Sequence[int], noise: Floats, poll: Poll, cache: FlowCache | None
    ) -> Floats:
        with self._on_own_stream(poll) as poll_outside:
            return super().flow_rows(voice, tokens, noise, poll_outside, cache)

    def pitch(self, mel: Floats) -> Floats:
        with torch.cuda.stream(self._stream), matmul_precision(tf32=False):
            return super().pitch(mel)

    def vocode(self, mel: Floats, source: Floats, poll: Poll, first_frame: int = 0) -> Samples:
        with self._on_own_stream(poll) as poll_outside:
            return super().vocode(mel, source, poll_outside, first_frame)

    @contextmanager
    def _plain(self) -> Iterator[StagedCodec]:
        with torch.cuda.stream(self._stream), matmul_precision(tf32=False):
            yield StagedCodec(self.net)

    @contextmanager
    def _on_own_stream(self, poll: Poll) -> Iterator[Poll]:
        """Yield a poll that leaves the stream meanwhile, because this thread may do other work in it."""
        callers_stream = torch.cuda.current_stream()

        def poll_outside() -> None:
            with torch.cuda.stream(callers_stream):
                poll()

        with torch.cuda.stream(self._stream):
            yield poll_outside

    def _run_flow(self, tokens: Tensor, voice: Tensor, noise: Tensor, poll: Poll, cache: FlowCache | None) -> Tensor:
        if cache is not None:
            return self._commit_graphs.run(tokens, voice, noise, poll, cache)
        poll()
        return self._flow_graphs.replay(tokens, voice, noise)

    def _run_vocoder(self, mel: Tensor, source: Tensor, poll: Poll, first_frame: int) -> Tensor:
        poll()
        return self._vocoder_graphs.replay(mel, source)[first_frame * SAMPLES_PER_FRAME :]


def example_voice(prompt_tokens: int, spare_frames: int = 1) -> Conditioning:
    """Return a random voice, with only the tensors that the decoder reads."""
    rng = Rng(prompt_tokens)
    tokens = rng.tokens.integers(CODEBOOK, size=prompt_tokens, dtype=np.int32)
    mel, x_vector = rng.normal(FRAMES_PER_TOKEN * prompt_tokens + spare_frames, MELS), rng.normal(X_VECTOR)
    return Conditioning(f"example {prompt_tokens} {spare_frames}", "", "", x_vector, tokens, tokens, mel, x_vector)


def _example_inputs(voice: Conditioning, tokens: int) -> tuple[list[int], Floats]:
    """Return a chunk's codes with their look-ahead, and the flow's noise for those and the prompt."""
    rng = Rng(0)
    codes = rng.tokens.integers(CODEBOOK, size=tokens + LOOKAHEAD).tolist()
    return codes, rng.normal(FRAMES_PER_TOKEN * (len(voice.prompt_tokens) + len(codes)), MELS)


def _refusal(reason: str) -> LoadError:
    return LoadError(f"audio_decode tuned {reason.rstrip('.')}. Use audio_decode reference.")
