"""The engine of the phoneme families. A family fills in how a voice is loaded and how a text becomes samples."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from kitten_speech.audio.join import Seams
from kitten_speech.core.job import Job
from kitten_speech.core.request import Request
from kitten_speech.core.words import LazyWords
from kitten_speech.engine.base import Audio
from kitten_speech.engine.turns import Speak, TurnTakingEngine
from kitten_speech.errors import RequestError, quoted
from kitten_speech.models.family import ModelConfig
from kitten_speech.models.phoneme.family import model_folder
from kitten_speech.models.phoneme.session import RequestState
from kitten_speech.models.phoneme.timing import Waveform, concatenate, time_words
from kitten_speech.text.clean import halved
from kitten_speech.text.passage import Passage
from kitten_speech.voices.voice import Voice


class TooLong(Exception):
    """The text makes more tokens than the model takes."""


class PhonemeEngine(TurnTakingEngine):
    seams = Seams(gap_s=0.0)  # nothing is trimmed, so that no soft last sound can be lost

    def __init__(self, model: ModelConfig[Any]) -> None:
        super().__init__()
        self.folder, self.options = model_folder(model.root, model.options), model.options

    @abstractmethod
    def load_voice(self, name: str) -> None:
        """Load the network and the phonemizer that this voice needs, unless they are loaded."""

    @abstractmethod
    def synthesize(self, text: str, request: Request, state: RequestState) -> Waveform:
        """At the capabilities' rate. Raises TooLong."""

    @abstractmethod
    def phonemizer(self, voice: str) -> Callable[[str], str]:
        """Return a function from a word to the waveform's symbols. It must outlive the engine, on any thread."""

    def warm(self, names: list[str]) -> "PhonemeEngine":
        for name in names:
            self.load_voice(name)
        return self

    def begin(self, request: Request, cloned: Voice | None, job: Job) -> Speak:
        with job.stage("voice"):
            self.warm([request.voice])
        state = RequestState(np.random.default_rng(request.seed), job)

        def speak(passage: Passage) -> Iterator[Audio]:
            with job.stage("audio"):
                waveform, words = self._synthesize_in_parts(passage, request, state), None
                if request.word_timestamps and waveform.phonemes is not None:
                    phonemize = self.phonemizer(request.voice)
                    words = LazyWords(partial(time_words, passage.text, waveform.phonemes, phonemize))
            yield Audio(passage, waveform.samples, words=words)

        return speak

    def _synthesize_in_parts(self, passage: Passage, request: Request, state: RequestState) -> Waveform:
        try:
            return self.synthesize(passage.text, request, state)
        except TooLong:
            halves = halved(passage)
            if len(halves) < 2:
                raise RequestError(f"the model cannot say {quoted(passage.text)} in one breath.") from None
            return concatenate([self._synthesize_in_parts(half, request, state) for half in halves])
