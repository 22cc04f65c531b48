"""The one way from a request to audio: check, split, synthesize, join."""

import os
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from kitten_speech.audio.encode import audio_file
from kitten_speech.audio.join import Joiner
from kitten_speech.audio.wav import Samples
from kitten_speech.engines.base import Chunk, Engine
from kitten_speech.errors import SpeechError
from kitten_speech.job import Job
from kitten_speech.models.voice import Voice
from kitten_speech.request import Request
from kitten_speech.text.passage import Pause
from kitten_speech.text.script import Script

FinishReason = Literal["stop", "length"]  # "length": a token budget cut the speech short


@dataclass(frozen=True)
class Speech:
    """Mono audio, and how it came about."""

    samples: Samples = field(repr=False)
    sample_rate: int
    seed: int
    finish_reason: FinishReason
    timings: dict[str, float]  # seconds per stage

    @property
    def duration(self) -> float:
        return len(self.samples) / self.sample_rate

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .wav, .mp3, .flac, .opus, .aac or .pcm file. It appears whole or not at all."""
        with audio_file(Path(path), self.sample_rate) as encoder:
            encoder.write(self.samples)


@dataclass(frozen=True)
class Segment:
    """A chunk's place in the audio, in samples."""

    text: str
    written: str
    start: int
    end: int
    tokens: Sequence[int]
    samples: int  # before trimming
    cut: bool


class Utterance:
    """One request's audio. Iterate for the pieces as they are made, or `collect` them.

    `cloned` stands in for the request's voice, and `live`, text that is still arriving, for its input.
    """

    def __init__(
        self, engine: Engine, request: Request, job: Job, cloned: Voice | None = None, live: Iterable[str] | None = None
    ) -> None:
        self.request = engine.capabilities.check(request, cloned=cloned is not None, live=live is not None)
        self.sample_rate = engine.capabilities.sample_rate
        self.segments: list[Segment] = []
        self._engine, self._job, self._cloned, self._live = engine, job, cloned, live
        self._joiner = Joiner(engine.seams, self.sample_rate)
        self._untrimmed: Samples | None = None

    @property
    def duration(self) -> float:
        return self._joiner.position / self.sample_rate

    @property
    def finish_reason(self) -> FinishReason:
        return "length" if any(segment.cut for segment in self.segments) else "stop"

    def __iter__(self) -> Iterator[Samples]:
        engine, job = self._engine, self._job
        language = "en" if self._cloned else engine.capabilities.voices[self.request.voice]
        text = self.request.input if self._live is None else self._live
        script = Script(text, language, engine.options, engine.capabilities.markup, engine.split, job)
        speak = None
        for step in script:
            speak = speak or engine.begin(self.request, self._cloned, job)  # only once the text has passed
            for item in step:
                yield from [self._joiner.pause(item.seconds)] if isinstance(item, Pause) else self._join(speak(item))
            job.on_chunk(*script.progress)
        if not any(segment.samples for segment in self.segments):
            raise SpeechError("the model made no audio for this input. Try another seed, preset or wording.")

    def _join(self, chunks: Iterable[Chunk]) -> Iterator[Samples]:
        joiner, count = self._joiner, 0
        for chunk in chunks:
            if not np.isfinite(chunk.samples).all():
                raise SpeechError("the model made samples that are not numbers. Check the weights with verify=sha256.")
            if len(chunk.samples):
                self._untrimmed = chunk.samples if not joiner.position else None
            piece = joiner.add(chunk.samples, final=chunk.final, alone=chunk.passage.alone)
            count += len(chunk.samples)
            if chunk.final:
                text, written, tokens = chunk.passage.text, chunk.passage.written, array("H", chunk.tokens)
                self.segments.append(Segment(text, written, joiner.start, joiner.position, tokens, count, chunk.cut))
                count = 0
            if len(piece):
                yield piece

    def collect(self) -> Speech:
        samples = np.concatenate(list(self))
        # When every chunk but one came out empty, kittenml does not trim that one. A stream cannot know in time.
        if self._untrimmed is not None and self._engine.options.text == "reference" and not self.request.stream:
            samples = self._untrimmed
        return Speech(samples, self.sample_rate, self.request.seed, self.finish_reason, self._job.timings)
