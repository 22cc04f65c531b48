"""A book's words in a script that its voice cannot speak."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kitten_speech.core.job import Watcher
from kitten_speech.documents.chapters import Chapter
from kitten_speech.models.family import ModelConfig
from kitten_speech.models.fetching import unfetched_voices
from kitten_speech.text.omission import OnOmission
from kitten_speech.text.pronounce.foreign import LEFT_OUT
from kitten_speech.voices.resolver import SavedVoices


def without_foreign_words(
    chapters: Sequence[Chapter], voice: str, model: ModelConfig[Any], on_omission: OnOmission, watcher: Watcher
) -> list[Chapter]:
    """Judge the book as a whole. Part by part, one quotation in Greek would be refused."""
    language_of = partial(_language_of, model)
    foreign = model.front_end.foreign_words(voice, language_of, on_omission)
    speakable = [replace(chapter, blocks=list(map(foreign.remove_from, chapter.blocks))) for chapter in chapters]
    foreign.check()
    if foreign.were_found:
        watcher.warn(f"Warning: {LEFT_OUT}")
    return speakable


def _language_of(model: ModelConfig[Any], voice: str) -> str:
    """Find a voice's language without fetching the voice."""
    resolver = SavedVoices(files=True)
    resolver.unfetched = unfetched_voices(model, [voice])
    if resolver.unfetched:
        voice = voice.partition(":")[0]  # the store lists no speakers
    return resolver.resolve_own(voice, model.capabilities).language
