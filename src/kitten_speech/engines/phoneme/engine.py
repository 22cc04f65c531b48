"""The engine that all phoneme models share. What differs between the families is in their drivers."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kitten_speech.audio.join import Seams
from kitten_speech.audio.wav import Samples
from kitten_speech.engines.base import Chunk, Speak
from kitten_speech.engines.phoneme.session import Run
from kitten_speech.errors import RequestError, quoted
from kitten_speech.job import Job
from kitten_speech.models.voice import Voice
from kitten_speech.options import Options
from kitten_speech.request import Capabilities, Request, choose
from kitten_speech.text import reference
from kitten_speech.text.passage import Passage
from kitten_speech.text.script import halved

_espeak = threading.Lock()  # it keeps global state


class TooLong(Exception):
    """The text makes more tokens than the model takes."""


class Driver(ABC):
    """Made from a folder's small files. The networks wait for `load`."""

    capabilities: Capabilities
    pause_s = 0.0  # between chunks

    def __init__(self, folder: Path, options: Options) -> None:
        self.folder, self.options = folder, options

    @abstractmethod
    def load(self, voice: str) -> None: ...

    @abstractmethod
    def synthesize(self, text: str, request: Request, run: Run) -> Samples:
        """At the capabilities' rate. Raises TooLong."""

    def split(self, text: str, language: str, job: Job) -> list[str]:
        return reference.split(text, job, normalize=self.options.normalizes(language), tags=False)


class PhonemeEngine:
    def __init__(self, driver: Driver, options: Options, capabilities: Capabilities) -> None:
        self.capabilities, self.options, self._driver = capabilities, options, driver
        self.seams = Seams(driver.pause_s, trim=False)  # so that no soft last sound can be lost
        for name in [capabilities.default_voice] if options.warm_voices is None else options.warm_voices:
            driver.load(choose("voice", name, driver.capabilities.voices))

    def split(self, text: str, language: str, job: Job) -> list[str]:
        return self._driver.split(text, language, job)

    def begin(self, request: Request, cloned: Voice | None, job: Job) -> Speak:
        with job.stage("voice"), _espeak:
            self._driver.load(request.voice)
        run = Run(np.random.default_rng(request.seed), job)

        def speak(passage: Passage) -> Iterator[Chunk]:
            with job.stage("audio"), _espeak:
                samples = self._synthesize(passage, request, run)
            yield Chunk(passage, samples)

        return speak

    def _synthesize(self, passage: Passage, request: Request, run: Run) -> Samples:
        try:
            return self._driver.synthesize(passage.text, request, run)
        except TooLong:
            if len(halves := halved(passage)) < 2:
                raise RequestError(f"the model cannot say {quoted(passage.text)} in one breath.") from None
            return np.concatenate([self._synthesize(half, request, run) for half in halves])

    def clone(self, clip: Path, transcript: str, job: Job) -> Voice:
        raise RequestError("this model cannot clone a voice. Use kitten-tts-2.")

    def gpu_bytes(self) -> int:
        return 0
