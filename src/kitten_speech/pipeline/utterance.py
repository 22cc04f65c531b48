"""The one way from a request to audio: check, split, synthesize, join."""

import math
import os
from array import array
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

import numpy as np

from kitten_speech.audio.encode import FILE_FORMATS, audio_file, encode_pcm
from kitten_speech.audio.join import NO_SAMPLES, Joiner
from kitten_speech.audio.loudness import at_loudness
from kitten_speech.audio.tempo import TempoFilter
from kitten_speech.audio.wav import Samples, pcm16
from kitten_speech.core.capabilities import choose
from kitten_speech.core.job import Job
from kitten_speech.core.request import MAX_SEED
from kitten_speech.core.words import LazyWords, Word
from kitten_speech.engine.base import Audio, Done, Spoken
from kitten_speech.errors import SpeechError, quoted
from kitten_speech.models.loaded import LoadedModel, SessionProxy
from kitten_speech.pipeline.ahead import Hold, Item, ReadAhead, Report
from kitten_speech.pipeline.pacing import Forecast, Pacer
from kitten_speech.pipeline.prepare import PreparedRequest
from kitten_speech.pipeline.sessions import Sessions
from kitten_speech.pipeline.steps import Steps, without_voices
from kitten_speech.pipeline.word_times import WordTimer
from kitten_speech.text.blocks import has_words
from kitten_speech.text.front_end import Script
from kitten_speech.text.passage import Passage, Pause, VoiceChange
from kitten_speech.voices.resolver import ResolvedVoice

FinishReason = Literal["stop", "length"]  # "length": a token budget cut the speech short
SEED_STRIDE = 0x9E3779B97F4A7C15  # between the seeds of a text's voices, so that they share no noise


@dataclass(frozen=True)
class Speech:
    """Mono audio, and how it came about."""

    samples: Samples = field(repr=False)
    sample_rate: int
    seed: int
    finish_reason: FinishReason
    timings: dict[str, float]  # seconds per stage
    words: Sequence[Word] | None = field(default=None, repr=False)  # None if their times are not known

    if not TYPE_CHECKING:  # or a type checker would accept any attribute

        def __getattribute__(self, name: str) -> object:
            """Time the words when they are first read, and give them as a plain list."""
            value = super().__getattribute__(name)
            return value.computed if isinstance(value, LazyWords) else value

    @property
    def duration(self) -> float:
        return len(self.samples) / self.sample_rate

    def save(self, path: str | os.PathLike[str] | BinaryIO, format: str | None = None) -> None:
        """Write wav, mp3, flac, opus, ogg, aac, m4a or pcm, to a named file or to an open binary one.

        A named file has the format of its extension, and appears whole or not at all. An open one gets wav by default.

            speech.save("hello.mp3")
            speech.save(buffer := io.BytesIO(), format="opus")
        """
        if format is not None:
            format = choose("format", format, FILE_FORMATS)
        if isinstance(path, str | os.PathLike):
            with audio_file(Path(path), self.sample_rate, format) as encoder:
                encoder.write(self.samples)
        else:
            path.write(encode_pcm(pcm16(self.samples), format or "wav", self.sample_rate))


@dataclass(frozen=True)
class Segment:
    """A chunk's place in the audio, in samples."""

    text: str  # as the model got it
    written: str  # as the request had it
    start: int
    end: int
    tokens: Sequence[int]
    samples: int  # before trimming
    cut: bool  # by a token budget
    words: Sequence[Word] | None  # timed from the start of the whole audio


@dataclass(frozen=True)
class _PushedStep:
    """A step of the text that the engine has been given."""

    session: SessionProxy | None  # None for a change of voice
    items: Sequence[Passage | Pause]
    done: int  # the progress after it
    total: int


class Utterance:
    """One request's audio. Iterate for the pieces as they are made, or `collect` them.

    `live` is text that is still arriving, in the place of the request's input. With `own_word_times`, a model that
    can time its own words does so even if the request did not ask.

    A stream with the policy `grow` is made on a thread of its own, which reads `live` too. With `text_in_step`, it asks
    for more text only when the caller has taken all the audio so far.
    """

    def __init__(
        self,
        loaded: LoadedModel,
        prepared: PreparedRequest,
        job: Job,
        live: Iterable[str] | None = None,
        *,
        own_word_times: bool = False,
        text_in_step: bool = False,
    ) -> None:
        self.request = prepared.request
        self._prepared = prepared
        self.sample_rate = loaded.capabilities.sample_rate
        self.segments: list[Segment] = []
        self.on_words: Callable[[Sequence[Word]], None] = lambda words: None  # is given each chunk's, after its audio
        self.on_passage: Callable[[Passage], None] = lambda passage: None  # before each piece of that passage's audio
        self.on_segment: Callable[[Segment], None] = lambda segment: None  # after each chunk's audio and words
        self._timer = WordTimer(loaded, job, may_align=self.request.word_timestamps)
        self._wants_words = own_word_times or self.request.word_timestamps
        self._defers_words = False  # until someone reads them, since timing them phonemizes each word again
        self._held: list[Samples] = []  # of the chunk under way, until its loudness is known
        self._loaded = loaded
        self._job = job
        self._live = live
        self._joiner = Joiner(loaded.engine.seams.with_gap(loaded.capabilities.sentence_gap), self.sample_rate)
        self._own_speed, self._tempo = loaded.capabilities.split_speed(self.request.speed)
        self._tempo_filter: TempoFilter | None = None  # of the chunk under way
        self._chunk_samples = 0  # of the chunk under way, before trimming
        self._text_in_step = text_in_step
        self._starts_early = self.request.stream and loaded.options.stream_policy == "grow"
        self._is_paced = self._starts_early and loaded.engine.reports_runs
        forecast = Forecast(self.request.speed, self._tempo, whole_chunks=self.request.loudness is not None)
        self._pacer = Pacer(forecast if self._is_paced else None, job, self.sample_rate)

    @property
    def duration(self) -> float:
        return self._joiner.position / self.sample_rate

    @property
    def finish_reason(self) -> FinishReason:
        return "length" if any(segment.cut for segment in self.segments) else "stop"

    @property
    def words(self) -> Sequence[Word] | None:
        """Return the words so far, or None if their times are not known."""
        chunks = [segment.words for segment in self.segments]
        if None in chunks:
            return None
        return LazyWords(lambda: [word for chunk in chunks for word in chunk or ()])

    def __iter__(self) -> Iterator[Samples]:
        ahead = ReadAhead(self._job, self.sample_rate)
        live = self._live
        if self._starts_early and live is not None and not isinstance(live, Sequence):
            live = ahead.arriving(live, in_step=self._text_in_step)
        named = list(self._prepared.named_voices.values())
        with Sessions(self._open, self._prepared.voice, named, self._loaded.capabilities.speakers) as sessions:
            made = self._items(live, sessions)
            with closing(ahead.run(made) if self._starts_early else made) as items:
                for item in items:
                    if isinstance(item, np.ndarray):
                        yield item
                    elif callable(item):
                        item()

    def collect(self) -> Speech:
        self._defers_words = not self.request.word_timestamps
        samples = np.concatenate(list(self))
        return Speech(samples, self.sample_rate, self.request.seed, self.finish_reason, self._job.timings, self.words)

    def _items(self, live: Iterable[str] | None, sessions: Sessions) -> Generator[Item, None, None]:
        """Yield the audio, and between its pieces the calls that report on it."""
        steps = Steps(self._script(live), is_at_hand=live is None or isinstance(live, Sequence))
        if self._is_paced and steps.is_at_hand:
            yield Hold(math.inf)  # a pause at the start waits for the speech after it
        pushed = deque[_PushedStep]()
        for step, progress in steps:
            session = None
            for item in step:
                if isinstance(item, VoiceChange):
                    sessions.change_to(self._voice_named(item.voice))
                else:
                    session = sessions.current()
                    session.push(item)
            pushed.append(_PushedStep(session, without_voices(step), *progress))
            if len(pushed) > self._steps_ahead():
                yield from self._receive(pushed.popleft(), steps)
        for session in sessions.opened:
            session.end()
        while pushed:
            yield from self._receive(pushed.popleft(), steps)
        for session in sessions.opened:
            yield from self._audio_until(Done, session, steps.upcoming)

    def _script(self, live: Iterable[str] | None) -> Script:
        return Script(
            self.request.input if live is None else live,
            self._prepared.voice.language,
            self._loaded.model.front_end,
            self._job,
            language_of=lambda name: self._voice_named(name).language,
            streamed=self.request.stream,
        )

    def _voice_named(self, name: str) -> ResolvedVoice:
        return self._prepared.voice_named(name, self._loaded.capabilities)

    def _open(self, voice: ResolvedVoice, earlier_voices: int) -> SessionProxy:
        seed = (self.request.seed + earlier_voices * SEED_STRIDE) & MAX_SEED
        changes = {"voice": voice.name, "speed": self._own_speed, "seed": seed, "word_timestamps": self._wants_words}
        return self._loaded.open(self.request.model_copy(update=changes), voice.cloned, self._job)

    def _steps_ahead(self) -> int:
        """How many steps of the text the engine is given beyond the one whose audio is due.

        That is 0 for a stream, whose next audio comes first, and for live text, whose next sentence may come late.
        Otherwise enough to refill the engine's batch while finished chunks wait for earlier ones.
        """
        if self.request.stream or self._live is not None:
            return 0
        return 2 * (self._loaded.options.chunks_at_once - 1)

    def _receive(self, step: _PushedStep, steps: Steps) -> Iterator[Item]:
        """Yield the audio of one step. Its progress is reported once the caller has taken the last piece."""
        if step.session:
            for spoken in range(1, len(step.items) + 1):
                yield from self._audio_until(Spoken, step.session, partial(steps.upcoming, step.items[spoken:]))
        yield partial(self._job.on_progress, step.done, step.total)

    def _audio_until(
        self, last: type[Spoken | Done], session: SessionProxy, upcoming: Callable[[], Iterable[Passage | Pause]]
    ) -> Iterator[Item]:
        while not isinstance(event := self._pacer.timed(session.next_event), last):
            if isinstance(event, Pause):
                yield self._joiner.pause(event.seconds)
            elif isinstance(event, Audio):
                piece = self._at_loudness(self._join(event), final=event.final)
                if len(piece):
                    yield from self._pacer.hold(self._joiner.position, upcoming())
                    yield partial(self.on_passage, event.passage)
                    yield piece
                if event.final:
                    yield from self._finish_chunk(event)

    def _join(self, audio: Audio) -> Samples:
        if not np.isfinite(audio.samples).all():
            raise SpeechError("the model made samples that are not numbers. Check the weights with verify=sha256.")
        self._timer.add(audio)
        if self._tempo != 1:
            audio = self._at_tempo(audio)
        self._chunk_samples += len(audio.samples)
        return self._joiner.add(audio.samples, final=audio.final, only_chunk=audio.passage.only_chunk)

    def _finish_chunk(self, audio: Audio) -> Iterator[Report]:
        """Record the chunk that `audio` ends as a segment, and report its words."""
        start, end = self._joiner.start, self._joiner.position
        samples, self._chunk_samples = self._chunk_samples, 0
        if not samples and not audio.cut and has_words(audio.passage.text):
            lost = quoted(audio.passage.written.strip() or audio.passage.text)
            raise SpeechError(f"the model made no audio for {lost}. Try another seed, voice or wording.")
        words = self._timer.finish_chunk(audio) if samples else []
        if words is not None:
            words = self._placed(words, origin=start - self._joiner.trimmed_start, start=start, end=end)
        if words is not None and not self._defers_words:
            words = list(words)  # which lets go of their phonemes
            if words:
                yield partial(self.on_words, words)
        segment = Segment(
            text=audio.passage.text,
            written=audio.passage.written,
            start=start,
            end=end,
            tokens=array("H", audio.tokens),  # two bytes each, since a book has millions
            samples=samples,
            cut=audio.cut,
            words=words,
        )
        self.segments.append(segment)
        yield partial(self.on_segment, segment)

    def _placed(self, words: Sequence[Word], *, origin: int, start: int, end: int) -> Sequence[Word]:
        """Time a chunk's words from the start of the whole audio, in whole milliseconds.

        The chunk lies between the samples `start` and `end`. Untrimmed, it would begin at `origin`.
        """
        tempo, rate = self._tempo, self.sample_rate  # so that the words do not keep the model in memory

        def seconds(in_chunk: float) -> float:
            sample = origin + in_chunk / tempo * rate
            sample = min(max(sample, start), end)
            return math.floor(1000 * sample / rate) / 1000

        return LazyWords(lambda: [replace(each, start=seconds(each.start), end=seconds(each.end)) for each in words])

    def _at_loudness(self, piece: Samples, *, final: bool) -> Samples:
        if self.request.loudness is None:
            return piece
        self._held.append(piece)
        if not final:
            return NO_SAMPLES
        chunk = np.concatenate(self._held)
        self._held = []
        return at_loudness(chunk, self.sample_rate, self.request.loudness)

    def _at_tempo(self, audio: Audio) -> Audio:
        """Change the tempo chunk by chunk, so that a timed pause keeps its length and a segment its place."""
        self._tempo_filter = self._tempo_filter or TempoFilter(self._tempo, self.sample_rate)
        samples = self._tempo_filter.add(audio.samples, final=audio.final)
        if audio.final:
            self._tempo_filter = None
        return replace(audio, samples=samples)
