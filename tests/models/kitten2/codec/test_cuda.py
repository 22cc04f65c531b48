"""The tuned decoder's graphs on the pretend CUDA device, with a flow of few layers."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from gpu_checks.random_decoder import random_decoder
from pretend_cuda import pretend
from torch.nn import functional

from kitten_speech.core.job import never_cancelled
from kitten_speech.engine.rng import Rng
from kitten_speech.errors import LoadError
from kitten_speech.models.kitten2.codec import cuda, flow, torch_layers
from kitten_speech.models.kitten2.codec.base import BLOCK_TOKENS, LOOKAHEAD, MELS
from kitten_speech.models.kitten2.codec.commit_graphs import ENCODER_TOKENS
from kitten_speech.models.kitten2.codec.cuda import CudaCodec, example_voice
from kitten_speech.models.kitten2.codec.precision import matmul_precision
from kitten_speech.models.kitten2.cuda.graph_pool import GraphPool
from kitten_speech.models.kitten2.lm.prompts import MAX_BUDGET
from kitten_speech.models.kitten2.voice.conditioning import LAYOUT

pytestmark = pytest.mark.slow

LONGEST_BUCKETS = cuda.FLOW_BUCKETS[-1], cuda.COMMIT_BUCKETS[-1]
CODES = list(range(0, 6000, 50))


@pytest.fixture(scope="module")
def weights():
    with pytest.MonkeyPatch.context() as patch, torch.random.fork_rng(devices=[]):
        for name, count in {"TOKEN_BLOCKS": 1, "FRAME_BLOCKS": 1, "MIDDLE_LEVELS": 0, "BLOCKS_PER_LEVEL": 1}.items():
            patch.setattr(flow, name, count)
        patch.setattr(cuda, "FLOW_BUCKETS", (40,))
        patch.setattr(cuda, "COMMIT_BUCKETS", (112, 208))
        patch.setattr(cuda, "VOCODER_BUCKETS", (8,))
        yield {name: each.numpy() for name, each in random_decoder().items()}


@pytest.fixture
def new_codec(weights):
    with pretend():
        yield lambda **options: CudaCodec(weights, torch.device("cuda"), GraphPool().capture, **options)


def commits(codec, voice, ends, poll=never_cancelled):
    """Yield the mel of each commit."""
    stream, noise = codec.causal_flow(voice, lambda tokens, work: work(poll)), Rng(0).normal(2 * len(CODES), MELS)
    for start, end in itertools.pairwise([0, *ends]):
        yield stream(CODES[: end + LOOKAHEAD], noise[: 2 * end], 2 * start, poll).tobytes()


def test_the_longest_buckets_fit_the_longest_chunk():
    tokens = max(LAYOUT["prompt_tokens"][1][0]) + MAX_BUDGET + LOOKAHEAD
    assert tokens <= LONGEST_BUCKETS[0]
    assert tokens // BLOCK_TOKENS * BLOCK_TOKENS + ENCODER_TOKENS <= LONGEST_BUCKETS[1]


@pytest.mark.parametrize(
    ("prompt_tokens", "spare_frames", "tokens", "ends"),
    [(29, 1, 122, [4, 19, 21, 97]), (2, 3, 46, []), (2, 0, 47, [1])],
)
def test_commits_of_any_length_are_those_of_plain_torch(new_codec, prompt_tokens, spare_frames, tokens, ends):
    assert new_codec(tf32=False).commits_snr_db(example_voice(prompt_tokens, spare_frames), tokens, ends) > 100


def test_streams_that_take_turns_keep_their_bits_even_beside_one_of_nans(new_codec):
    codec, ends = new_codec(), [8, 23, 50]
    voices = [example_voice(30), example_voice(30), example_voice(2)]
    alone = [list(commits(codec, voice, ends)) for voice in voices]
    broken = replace(example_voice(90), prompt_mel=np.full((181, MELS), np.nan, np.float32))
    in_turns = zip(*(commits(codec, voice, ends) for voice in [broken, *voices]), strict=True)
    nans, *others = map(list, zip(*in_turns, strict=True))
    assert np.isnan(np.frombuffer(nans[0], np.float32)).all()
    assert others == alone


def test_it_works_on_its_own_stream_and_polls_on_the_callers(new_codec, monkeypatch):
    codec, replays, polls, replay = new_codec(), set(), set(), torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(
        torch.cuda.CUDAGraph, "replay", lambda graph: replays.add(torch.cuda.current_stream()) or replay(graph)
    )

    def poll():
        polls.add((torch.cuda.current_stream(), torch.backends.cuda.matmul.fp32_precision == "tf32"))

    codec.decode(example_voice(2), CODES[:1], Rng(0), poll)
    list(commits(codec, example_voice(2), [4], poll))
    assert polls == {(torch.cuda.default_stream(), False)}
    assert len(replays) == 1 and torch.cuda.default_stream() not in replays


@pytest.mark.parametrize("programs_tf32", [pytest.param(False, marks=pytest.mark.thorough), True])
def test_each_layer_is_one_product_and_only_convolutions_use_tf32(new_codec, monkeypatch, programs_tf32):
    codec, matmul, products = new_codec(), torch.backends.cuda.matmul, []
    names = {id(weight.untyped_storage()): name for name, weight in codec.net.weights.items()}

    def spy(product, position):
        def noting(*arguments):
            if not torch.cuda.is_current_stream_capturing():
                products.append((names[id(arguments[position].untyped_storage())], matmul.fp32_precision))
            return product(*arguments)

        return noting

    monkeypatch.setattr(functional, "linear", spy(functional.linear, 1))
    monkeypatch.setattr(torch, "addmm", spy(torch.addmm, 2))
    with matmul_precision(tf32=programs_tf32):
        codec.decode(example_voice(2), CODES[:1], Rng(0), never_cancelled)
        assert (matmul.fp32_precision == "tf32") == programs_tf32
    in_tf32 = {name for name, precision in products if precision == "tf32"}
    published = random_decoder()
    several_taps = {name for name, weight in published.items() if weight.dim() == 3 and weight.shape[2] > 1}
    assert in_tf32 == {name for name in several_taps if "f0_predictor" not in name and "source_downs" not in name}
    in_vocoder = [name for name, _ in products if name.startswith("mel2wav")]
    assert len(in_vocoder) == len(set(in_vocoder))


@pytest.mark.thorough
def test_the_check_passes_with_tf32_and_fails_without_a_mask(new_codec, monkeypatch):
    new_codec().check(streams=True)
    monkeypatch.setattr(torch_layers.Padding, "real_rows", lambda padding, rows: padding.length * 0 + rows)
    with pytest.raises(LoadError, match="failed its check"):
        new_codec().check(streams=False)
