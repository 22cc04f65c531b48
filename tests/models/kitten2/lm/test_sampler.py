import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from kittenml.kittentts2 import TokenMap
from kittenml.kittentts2.logits import build_logits_processors

from kitten_speech.models.kitten2.codec.base import SILENCE_TOKEN
from kitten_speech.models.kitten2.lm.sampler import Sampler
from kitten_speech.models.kitten2.lm.tensor_sampler import TensorSampler

pytestmark = pytest.mark.unit

BASE = 10
MAP = TokenMap(BASE, 6561, speech_start_id=1, speech_end_id=2, text_start_id=3, text_end_id=4, start_id=5, stop_id=6)
FAVOURITES = [2, 6, BASE, BASE + 1, BASE + 77, BASE + SILENCE_TOKEN, BASE + 6560]

settings = st.fixed_dictionaries(
    {
        "temperature": st.sampled_from([0.5, 0.8, 0.9, 1.0]),
        "top_k": st.sampled_from([0, 1, 50, 10_000]),
        "top_p": st.sampled_from([0.3, 0.8, 0.9, 1.0]),
        "min_p": st.sampled_from([0.0, 0.05]),
        "repetition_penalty": st.sampled_from([1.0, 1.1, 2.0]),
        "repetition_window": st.sampled_from([None, 3, 50]),
        "token_run_penalty": st.sampled_from([0.0, 1.3]),
        "token_run_grace": st.sampled_from([1, 3, 10]),
    }
)
runs = st.lists(st.tuples(st.sampled_from(FAVOURITES), st.integers(1, 14)), max_size=8)


@given(settings, runs, st.integers(0, 1000))
def test_scores_and_choices_equal_kittenmls(settings, runs, seed):
    prompt = [MAP.start_id, BASE + 77, BASE + 5, MAP.speech_start_id]
    history = [token for token, length in runs for _ in range(length)]
    sampler = TensorSampler(MAP, torch.device("cpu"))
    sampler.reset(settings, prompt)
    host = Sampler(MAP, settings, prompt)
    for token in history:
        row = (sampler.tokens == token).nonzero()[0]
        sampler.record(row)
        host.record(int(row))

    torch.manual_seed(seed)
    logits = torch.full((MAP.audio_id_end,), -torch.inf)
    logits[sampler.tokens] = torch.randn(len(sampler.tokens)) * 3 - 10 * (seed % 3)
    logits[FAVOURITES] += 9  # so that the penalties decide what survives
    processors = build_logits_processors(MAP, **settings, prompt_length=len(prompt))
    expected = processors(torch.tensor([prompt + history]), logits[None].clone())[0]
    assert torch.equal(sampler.filter(logits[sampler.tokens]), expected[sampler.tokens])
    rows, scores = host.filter(logits[sampler.tokens].numpy())
    host_scores = torch.full_like(logits, -torch.inf).index_put([sampler.tokens[rows]], torch.tensor(scores))
    assert torch.equal(host_scores, expected)

    torch.manual_seed(seed)
    chosen = torch.multinomial(expected.softmax(0), 1)
    torch.manual_seed(seed)
    noise = torch.empty_like(logits).exponential_()
    assert sampler.tokens[sampler.sample(logits[sampler.tokens], noise[sampler.tokens])] == chosen
    assert sampler.tokens[host.sample(logits[sampler.tokens].numpy(), noise[sampler.tokens].numpy())] == chosen


def test_a_reset_forgets_the_last_request():
    chosen = {"temperature": 1, "top_k": 0, "top_p": 1, "repetition_window": 50}
    chosen |= {"repetition_penalty": 2, "token_run_penalty": 1, "token_run_grace": 1}
    sampler, logits = TensorSampler(MAP, torch.device("cpu")), torch.ones(6563)
    sampler.reset(chosen, [1])
    sampler.record(torch.tensor([9]))
    assert not torch.equal(sampler.filter(logits), logits)
    sampler.reset(chosen, [1])
    assert torch.equal(sampler.filter(logits), logits)


def test_both_samplers_end_a_sequence_whose_logits_are_nan():
    chosen = {"temperature": 1, "top_k": 50, "top_p": 0.8, "repetition_window": 50}
    chosen |= {"repetition_penalty": 2, "token_run_penalty": 1, "token_run_grace": 1}
    sampler, logits, noise = TensorSampler(MAP, torch.device("cpu")), torch.full((6563,), torch.nan), torch.ones(6563)
    sampler.reset(chosen, [1])
    rows = [sampler.sample(logits, noise), Sampler(MAP, chosen, [1]).sample(logits.numpy(), noise.numpy())]
    assert [int(sampler.tokens[row]) for row in rows] == [MAP.speech_end_id] * 2
