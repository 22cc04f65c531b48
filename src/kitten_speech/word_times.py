"""Times the words of a request's chunks: from the model's own durations, or else with the aligner."""

from functools import partial

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.engines.aligner import files
from kitten_speech.engines.base import Audio
from kitten_speech.engines.loaded import LoadedModel
from kitten_speech.job import Job
from kitten_speech.text.markup import without_markup
from kitten_speech.text.passage import Passage
from kitten_speech.text.written import as_written, words_of
from kitten_speech.words import Word


class WordTimer:
    def __init__(self, loaded: LoadedModel, job: Job, *, may_align: bool) -> None:
        self._loaded, self._job, self._may_align = loaded, job, may_align
        self._parts: list[Samples] = []  # of the chunk under way
        if may_align and not loaded.capabilities.word_times:
            files.folder()  # so that a missing aligner costs no speech

    def add(self, audio: Audio) -> None:
        if self._may_align:
            self._parts.append(audio.samples)

    def finish_chunk(self, audio: Audio) -> list[Word] | None:
        """Its words as they were written, timed in the model's own audio. None if their times are not known."""
        parts, self._parts = self._parts, []
        spoken = audio.words
        if spoken is None and self._may_align:
            spoken = self._loaded.call(partial(self._align, np.concatenate(parts), audio.passage), self._job)
        if spoken is None:
            return None
        words = as_written(spoken, without_markup(audio.passage.written))
        while audio.cut and words and words[-1].start == words[-1].end:  # the budget ended before them
            words.pop()
        return words

    def _align(self, samples: Samples, passage: Passage) -> list[Word]:
        """On the engine's thread, so that the two do not fight for the cores."""
        from kitten_speech.engines.aligner.whisper import aligner

        words, rate = words_of(without_markup(passage.text)), self._loaded.capabilities.sample_rate
        with self._job.stage("align"):
            return aligner().align(samples, rate, words, passage.language, self._job.check)
