"""Fails when the private parts of kittenml that upstream.py relies on change."""

import inspect
import re

import pytest
from kittenml.kittentts2 import KittenTTS2
from support import PROJECT

SIGNATURES = {
    "_load_language_model": "self",
    "_voice_reference": "self voice",
    "_chunk_budget": "self chunk max_new_tokens single_chunk",
    "_generate_tokens": "self reference chunk settings max_new_tokens use_reference_prompt emotion_ids advanced",
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_private_method_is_unchanged(name):
    assert list(inspect.signature(getattr(KittenTTS2, name)).parameters) == SIGNATURES[name].split()


def test_a_voice_has_the_parts_that_we_read(eager_engine):
    assert set(eager_engine.upstream.kitten._voice_reference("Bruno")) >= {"prefix", "embedding", "conditioning"}


def test_only_one_module_uses_private_names():
    users = {path.name for path in (PROJECT / "src").rglob("*.py") if re.search(r"kitten\._\w", path.read_text())}
    assert users == {"upstream.py"}
