"""The one way from a request to audio: check, split, synthesize, join."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from kitten_speech.audio.encode import audio_file
from kitten_speech.audio.wav import Samples
from kitten_speech.engines.base import Chunk, Engine
from kitten_speech.errors import SpeechError
from kitten_speech.job import Job
from kitten_speech.request import Request


@dataclass(frozen=True)
class Speech:
    """Mono audio, and how it came about."""

    samples: Samples = field(repr=False)
    sample_rate: int
    seed: int
    finish_reason: Literal["stop", "length"]  # "length": a token budget cut the speech short
    segments: list[int]  # the sample offset at which each segment starts
    timings: dict[str, float]  # seconds per stage

    @property
    def duration(self) -> float:
        return len(self.samples) / self.sample_rate

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .wav, .mp3, .flac, .opus, .aac or .pcm file. It appears whole or not at all."""
        with audio_file(Path(path), self.sample_rate) as encoder:
            encoder.write(self.samples)


class Utterance:
    """One request's audio. Iterate for the pieces as they are made, or `collect` them."""

    def __init__(self, engine: Engine, request: Request, job: Job) -> None:
        self.request = engine.capabilities.check(request)
        self.chunks: list[Chunk] = []
        self._engine, self._job = engine, job

    def __iter__(self) -> Iterator[Samples]:
        return self._engine.join(self._waves())

    def _waves(self) -> Iterator[Samples]:
        with self._job.stage("text"):
            texts = self._engine.split(self.request, self._job)
        for chunk in self._engine.speak(self.request, texts, self._job):
            if not np.isfinite(chunk.samples).all():
                raise SpeechError("the model made samples that are not numbers. Check the weights with verify=sha256.")
            self.chunks.append(chunk)
            self._job.on_chunk(len(self.chunks), len(texts))
            yield chunk.samples

    def collect(self) -> Speech:
        pieces = list(self)
        if not pieces:
            raise SpeechError("the model made no audio for this input. Try another seed, preset or wording.")
        return Speech(
            samples=np.concatenate(pieces),
            sample_rate=self._engine.capabilities.sample_rate,
            seed=self.request.seed,
            finish_reason="length" if any(chunk.cut for chunk in self.chunks) else "stop",
            segments=[0, *itertools.accumulate(len(piece) for piece in pieces[:-1])],
            timings=self._job.timings,
        )
