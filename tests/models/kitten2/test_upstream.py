"""Fails when the private parts of kittenml that networks.py relies on change, or the values that we repeat."""

import inspect
import re

import pytest
import torch
from kittenml.kittentts2 import EXPRESSION_TAGS, VOCAL_EVENT_TAGS, KittenTTS2, model, s3gen, text, vocoder
from support import FIXTURES, PROJECT, utterance

from kitten_speech.core.request import Request
from kitten_speech.models.kitten2.codec.base import SILENCE_TOKEN
from kitten_speech.models.kitten2.lm import prompts
from kitten_speech.models.kitten2.options import Kitten2Sampling
from kitten_speech.models.kitten2.published import PUBLISHED
from kitten_speech.models.kitten2.upstream import networks
from kitten_speech.models.kitten2.weights.checkpoint import Checkpoint
from kitten_speech.text.chunk import splitting
from kitten_speech.text.parse import markup
from kitten_speech.text.passage import Passage
from kitten_speech.verify.kitten2.spying import spying


def attributes_set_by(function):
    return set(re.findall(r"self\.(\w+) =", inspect.getsource(function)))


def test_the_private_names_are_unchanged(eager_model):
    expected = "self reference chunk settings max_new_tokens use_reference_prompt emotion_ids advanced"
    assert list(inspect.signature(KittenTTS2._generate_tokens).parameters) == expected.split()
    codec = eager_model.engine.synthesizer.codec.codec
    assert codec._ref_cache == {}
    assert set(vars(codec)) == attributes_set_by(vocoder.S3Codec.__init__)  # whose place our constructor takes


def test_only_one_module_uses_private_names():
    pattern = re.compile(r"\b(kitten|codec)\._[a-z]")
    users = {path.name for path in (PROJECT / "src").rglob("*.py") if pattern.search(path.read_text())}
    assert users == {"networks.py"}


def test_our_constants_are_kittenmls(eager_model):
    config = eager_model.engine.eager.kitten.config
    window = {"repetition_window": config["generation"]["repetition_window"]}
    ours = eager_model.engine.synthesizer.prompts.settings(Request.parse({"input": "", "preset": "stable"}))
    assert ours.items() <= (model.ADVANCED_OPTIONS | window | config["decode_presets"]["stable"]).items()
    arguments = inspect.signature(KittenTTS2.generate).parameters
    assert arguments["max_new_tokens"].default == prompts.MAX_BUDGET
    assert set(Kitten2Sampling.model_fields) <= {*arguments, *model.ADVANCED_OPTIONS}
    assert s3gen.S3GEN_SIL == SILENCE_TOKEN
    assert (set(markup.EMOTIONS), set(markup.EVENTS)) == (EXPRESSION_TAGS, VOCAL_EVENT_TAGS)
    assert (text.CHUNK_MIN_CHARS, text.CHUNK_CHARS) == (splitting.SHORTEST, splitting.LONGEST) == PUBLISHED.chunk_chars


@pytest.mark.parametrize("only_chunk", [True, False])
def test_our_budgets_are_kittenmls(eager_model, only_chunk):
    for chunk in ("a" * length for length in range(600)):
        expected = eager_model.engine.eager.kitten._chunk_budget(chunk, 1000, only_chunk)
        assert eager_model.engine.synthesizer.prompts.budget(Passage(chunk, chunk, only_chunk)) == expected


def test_the_cached_tokenizer_is_kittenmls(eager_model):
    ours, theirs = eager_model.engine.synthesizer.prompts, eager_model.engine.eager.kitten.tokenizer
    for words in [each["input"] for each in FIXTURES.values()] + ["I'm  e\u0301 123\n\n猫 <|endoftext|>"]:
        assert ours.tokenize(words) == theirs.encode(words, add_special_tokens=False)


def test_eager_hands_each_sampling_setting_to_kittenml(eager_model, short_voice):
    sampling, calls = {"temperature": 1.2, "top_k": 200, "top_p": 0.95, "min_p": 0.1, "repetition_penalty": 1.9}, []
    with spying(model, "build_logits_processors", calls.append):
        utterance(eager_model, {"input": "Hi.", **sampling}, short_voice).collect()
    assert {name: calls[0].keywords[name] for name in sampling} == sampling


def test_unpacking_a_tensor_at_a_time_gives_kittenmls_weights(eager_model):
    ours = networks._unpack_onto("cpu", Checkpoint(eager_model.model).packed_file)
    theirs = eager_model.engine.eager.network.state_dict()
    assert theirs.keys() - ours.keys() == {"lm_head.weight"}  # which is tied to the embedding
    assert all(torch.equal(tensor, theirs[name]) for name, tensor in ours.items())
