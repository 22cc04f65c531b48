"""The audio decoder's graphs: that padding changes nothing, that a seed repeats, and their time against eager torch."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from gpu_checks.findings import Findings, Setup
from gpu_checks.measuring import median_ms, same_bits
from gpu_checks.random_decoder import X_VECTOR, random_decoder
from kitten_speech.core.job import never_cancelled
from kitten_speech.engine.rng import Rng
from kitten_speech.models.kitten2.codec.base import FRAMES_PER_TOKEN, LOOKAHEAD, MELS, SAMPLES_PER_FRAME
from kitten_speech.models.kitten2.codec.commit_plan import FIRST_TOKENS
from kitten_speech.models.kitten2.codec.cuda import CHECK_SNR_DB, CudaCodec, snr_db
from kitten_speech.models.kitten2.codec.graphs import PaddedNetwork
from kitten_speech.models.kitten2.codec.staged import StagedCodec
from kitten_speech.models.kitten2.codec.stream import ChunkStream
from kitten_speech.models.kitten2.cuda.graph_pool import GraphPool
from kitten_speech.models.kitten2.voice.conditioning import CODEBOOK, Conditioning

# For each size: tokens of the voice's prompt, tokens of a sentence (4.6 s), and the lengths that are checked.
CASES = {"full": (250, 115, (1, 95, 96, 97, 300)), "tiny": (2, 3, (5,))}


@torch.inference_mode()
def check(setup: Setup, findings: Findings) -> None:
    prompt_tokens, sentence_tokens, lengths = CASES[setup.size]
    weights = {name: each.numpy() for name, each in random_decoder().items()}
    codec = CudaCodec(weights, torch.device(setup.device), GraphPool().capture)
    findings.note("weights_bytes", torch.cuda.memory_allocated())
    for length in lengths:
        check_padding("flow", codec.flow_graphs, _flow_inputs(length), _flow_inputs(length + 1), findings)
        check_padding("vocoder", codec.vocoder_graphs, _vocoder_inputs(length), _vocoder_inputs(length + 1), findings)
    time_decodes(codec, _voice(prompt_tokens), list(range(sentence_tokens)), setup, findings)
    findings.note("reserved_bytes", torch.cuda.memory_reserved())


def check_padding(
    name: str, network: PaddedNetwork, inputs: list[Tensor], longer: list[Tensor], findings: Findings
) -> None:
    first = network.replay(*inputs)
    snr = snr_db(first, network.uncaptured(*inputs))
    case = f"the {name}'s graph at length {len(inputs[0])}"
    findings.expect(snr >= CHECK_SNR_DB, f"{case} is within {CHECK_SNR_DB} dB of eager, unpadded torch ({snr:.0f} dB)")
    network.replay(*longer)
    findings.expect(same_bits(network.replay(*inputs), first), f"{case} keeps its bits after a longer input")


def time_decodes(codec: CudaCodec, voice: Conditioning, codes: list[int], setup: Setup, findings: Findings) -> None:
    def sentence(decoder: StagedCodec) -> Tensor:
        return torch.from_numpy(decoder.decode(voice, codes, Rng(1, "cuda"), never_cancelled))

    def first_commit(decoder: StagedCodec) -> None:
        stream = ChunkStream(decoder, voice, "grow", Rng(1, "cuda"), lambda tokens, work: work(never_cancelled))
        stream.commit(list(range(FIRST_TOKENS + LOOKAHEAD)), never_cancelled)

    findings.expect(same_bits(sentence(codec), sentence(codec)), "a seed repeats")
    for name, decoder in (("captured", codec), ("eager", StagedCodec(codec.net))):  # a launch for each operation
        findings.note(f"{name}_sentence_ms", median_ms(partial(sentence, decoder), setup))
        findings.note(f"{name}_first_commit_ms", median_ms(partial(first_commit, decoder), setup))


def _flow_inputs(tokens: int) -> list[Tensor]:
    frames = FRAMES_PER_TOKEN * tokens
    inputs = torch.randint(CODEBOOK, (tokens,)), torch.randn(frames, 2 * MELS), torch.randn(frames, MELS)
    return [each.cuda() for each in inputs]


def _vocoder_inputs(frames: int) -> list[Tensor]:
    return [torch.randn(frames, MELS).cuda(), 0.1 * torch.randn(frames * SAMPLES_PER_FRAME).cuda()]


def _voice(prompt_tokens: int) -> Conditioning:
    tokens = np.arange(prompt_tokens, dtype=np.int32)
    mel = torch.randn(FRAMES_PER_TOKEN * prompt_tokens, MELS).numpy()
    x_vector = torch.randn(X_VECTOR).numpy()
    return Conditioning("", "", "", x_vector, tokens, tokens, mel, x_vector)  # the decoder reads the last three
