"""The engine that all phoneme models share. What differs between the families is in their drivers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.engines.base import Chunk
from kitten_speech.engines.phoneme.session import Run
from kitten_speech.errors import RequestError
from kitten_speech.job import Job
from kitten_speech.options import Options
from kitten_speech.request import Capabilities, Request, choose
from kitten_speech.text import reference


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

    def split(self, request: Request, job: Job) -> list[str]:
        normalize = self.options.normalizes(self.capabilities.voices[request.voice])
        upstream, text = reference.kittenml_text(), reference.without_markup(request.input)
        return reference.split(
            text, normalize=normalize, max_chars=upstream.CHUNK_CHARS, min_chars=upstream.CHUNK_MIN_CHARS, job=job
        )


class PhonemeEngine:
    def __init__(self, driver: Driver, options: Options, capabilities: Capabilities) -> None:
        self.capabilities, self._driver = capabilities, driver
        for name in [capabilities.default_voice] if options.warm_voices is None else options.warm_voices:
            driver.load(choose("voice", name, driver.capabilities.voices))

    def split(self, request: Request, job: Job) -> list[str]:
        return self._driver.split(request, job)

    def speak(self, request: Request, chunks: Sequence[str], job: Job) -> Iterator[Chunk]:
        with job.stage("voice"):
            self._driver.load(request.voice)
        run = Run(np.random.default_rng(request.seed), job)
        for text in chunks:
            with job.stage("audio"):
                samples = self._synthesize(text, request, run)
            yield Chunk(text, samples, [])

    def _synthesize(self, text: str, request: Request, run: Run) -> Samples:
        try:
            return self._driver.synthesize(text, request, run)
        except TooLong:
            return np.concatenate([self._synthesize(half, request, run) for half in halves(text)])

    def join(self, waves: Iterable[Samples]) -> Iterator[Samples]:
        """Nothing is trimmed, so no soft last sound can be lost."""
        pause = int(self._driver.pause_s * self.capabilities.sample_rate)
        for index, wave in enumerate(wave for wave in waves if len(wave)):
            yield np.pad(wave, (pause if index else 0, 0))

    def gpu_bytes(self) -> int:
        return 0


def halves(text: str) -> tuple[str, str]:
    """Cut near the middle: after a sentence or a clause if one ends there, else between words, else anywhere."""
    middle = len(text) // 2
    if not middle:
        raise RequestError(f"the model cannot say {text!r}.")
    for pattern, reach in ((r"[.!?]\s", middle // 2), (r"[,;:]\s", middle // 2), (r"\s", middle - 1)):
        cuts = [found.end() for found in re.finditer(pattern, text) if abs(found.end() - middle) <= reach]
        if cuts:
            middle = min(cuts, key=lambda cut: abs(cut - len(text) // 2))
            break
    return text[:middle].strip(), text[middle:].strip()
