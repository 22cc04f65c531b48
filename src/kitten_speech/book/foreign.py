"""A book's words in a script that its voice cannot speak."""

from collections.abc import Sequence
from dataclasses import replace

from kitten_speech.documents.chapters import Chapter
from kitten_speech.job import Watcher
from kitten_speech.text.foreign import LEFT_OUT, ForeignWords


def without_foreign_words(chapters: Sequence[Chapter], foreign: ForeignWords, watcher: Watcher) -> list[Chapter]:
    """Judge the book as a whole. Part by part, one quotation in Greek would be refused."""
    speakable = [
        replace(chapter, blocks=[replace(block, text=foreign.remove(block.text)) for block in chapter.blocks])
        for chapter in chapters
    ]
    foreign.check()
    if foreign.were_found:
        watcher.warn(f"Warning: {LEFT_OUT}")
    return speakable
