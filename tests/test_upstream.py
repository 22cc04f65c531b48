"""Fails when the private parts of kittenml that upstream.py relies on change, or the values that we repeat."""

import inspect
import re

import pytest
from kittenml.kittentts2 import EXPRESSION_TAGS, VOCAL_EVENT_TAGS, KittenTTS2, logits, text
from support import FIXTURES, PROJECT

from kitten_speech.engines.kitten2 import prompts
from kitten_speech.engines.kitten2.lm.sampler import SILENCE_TOKEN
from kitten_speech.text import markup, splitting
from kitten_speech.text.passage import Passage


def test_the_private_names_are_unchanged(eager_engine):
    expected = "self reference chunk settings max_new_tokens use_reference_prompt emotion_ids advanced"
    assert list(inspect.signature(KittenTTS2._generate_tokens).parameters) == expected.split()
    assert eager_engine.codec.codec._ref_cache == {}


def test_only_one_module_uses_private_names():
    pattern = re.compile(r"\b(kitten|codec)\._[a-z]")
    assert {path.name for path in (PROJECT / "src").rglob("*.py") if pattern.search(path.read_text())} == {
        "upstream.py"
    }


def test_our_constants_are_kittenmls(eager_engine):
    theirs = eager_engine.eager.kitten
    assert (
        eager_engine.prompts.settings("stable").items()
        <= (theirs.advanced_options | theirs.decode_presets["stable"]).items()
    )
    assert inspect.signature(KittenTTS2.generate).parameters["max_new_tokens"].default == prompts.MAX_BUDGET
    assert logits.SILENCE_TOKEN == SILENCE_TOKEN
    assert (set(markup.EMOTIONS), set(markup.EVENTS)) == (EXPRESSION_TAGS, VOCAL_EVENT_TAGS)
    assert (text.CHUNK_CHARS, text.CHUNK_MIN_CHARS) == (splitting.LONGEST, splitting.SHORTEST)


@pytest.mark.parametrize("alone", [True, False])
def test_our_budgets_are_kittenmls(eager_engine, alone):
    for chunk in ("a" * length for length in range(600)):
        expected = eager_engine.eager.kitten._chunk_budget(chunk, 1000, alone)
        assert eager_engine.prompts.budget(Passage(chunk, chunk, alone)) == expected


def test_the_cached_tokenizer_is_kittenmls(eager_engine):
    for words in [each["input"] for each in FIXTURES.values()] + ["I'm  e\u0301 123\n\n猫 <|endoftext|>"]:
        assert eager_engine.prompts._encode(words) == eager_engine.eager.kitten.tokenizer.encode(
            words, add_special_tokens=False
        )
