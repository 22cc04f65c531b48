"""Times the words of a request's chunks: from the model's own durations, or else with the aligner."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Job
from kitten_speech.core.words import LazyWords, Word
from kitten_speech.engine.base import Audio
from kitten_speech.models.aligner import files
from kitten_speech.models.loaded import LoadedModel
from kitten_speech.text.parse import markup
from kitten_speech.text.passage import Passage
from kitten_speech.text.written import as_written, words_of


class WordTimer:
    """Follows one request's audio. Only with `may_align` does it use the aligner, which takes time and memory."""

    def __init__(self, loaded: LoadedModel, job: Job, *, may_align: bool) -> None:
        self._loaded = loaded
        self._job = job
        self._may_align = may_align
        self._parts: list[Samples] = []  # of the chunk under way
        if may_align and not loaded.capabilities.word_times:
            files.folder()  # raises if the aligner is missing, before any speech is made

    def add(self, audio: Audio) -> None:
        """Take the next part of a chunk, as the model made it."""
        if self._may_align:
            self._parts.append(audio.samples)

    def finish_chunk(self, last_part: Audio) -> Sequence[Word] | None:
        """Return the chunk's written words, timed in the model's own audio. None if their times are not known."""
        parts, self._parts = self._parts, []
        spoken = last_part.words
        if spoken is None and self._may_align:
            spoken = self._loaded.call(partial(self._align, np.concatenate(parts), last_part.passage), self._job)
        if spoken is None:
            return None
        return LazyWords(partial(_written_words, spoken, last_part.passage, cut=last_part.cut))

    def _align(self, samples: Samples, passage: Passage) -> list[Word]:
        """Runs on the engine's thread, so that the aligner and the model do not fight for the cores."""
        from kitten_speech.models.aligner.whisper import aligner

        words = words_of(markup.without_markup(passage.text))
        rate = self._loaded.capabilities.sample_rate
        with self._job.stage("align"):
            return aligner().align(samples, rate, words, passage.language, self._job.check)


def _written_words(spoken: Sequence[Word], passage: Passage, *, cut: bool) -> list[Word]:
    words = as_written(spoken, markup.without_markup(passage.written))
    while cut and words and words[-1].start == words[-1].end:  # the budget ended before them
        words.pop()
    return words
