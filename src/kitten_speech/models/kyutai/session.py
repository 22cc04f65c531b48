"""One request to Kyutai TTS: its text goes into streams, and their frames come out as its passages' audio."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from kitten_speech.audio.join import NO_SAMPLES
from kitten_speech.core.job import Cancelled, Job
from kitten_speech.core.request import Request
from kitten_speech.core.words import Word
from kitten_speech.engine.base import Audio, Done, Event, Spoken
from kitten_speech.engine.stepping import SteppedSession
from kitten_speech.models.kyutai.published import FRAME_SAMPLES, SAMPLE_RATE
from kitten_speech.models.kyutai.stream import Stream
from kitten_speech.text.passage import Passage, Pause

# The voice drifts over minutes, and jumps a little at each new stream. This is about two minutes.
WORDS_A_STREAM = 300
FRAME_S = FRAME_SAMPLES / SAMPLE_RATE


@dataclass(frozen=True)
class _Line:
    passage: Passage
    voice: str
    partner: str | None  # the other voice of the dialogue


@dataclass
class _Chunk:
    """Passages that are reported as one, and their words' numbers in the stream."""

    passage: Passage
    first_word: int
    first_frame: int = 0


class KyutaiSession(SteppedSession):
    def __init__(self, request: Request, job: Job, new_stream: Callable[[Sequence[str]], Stream]) -> None:
        """Start a session. `new_stream` makes a stream for one voice or two."""
        self.job = job
        self._new_stream = new_stream
        self.stream: Stream | None = None
        self.error: BaseException | None = None
        self._voice = request.voice
        self._partner = ""
        self._waiting: deque[_Line | Pause] = deque()
        self._ended = False
        self._unanswered = 0  # passages in the stream that have had no Spoken yet
        self._chunks: deque[_Chunk] = deque()
        self._frames_out = 0  # of the stream
        self._frames_left = request.sampling.get("max_tokens", math.inf)

    def push(self, item: Passage | Pause) -> None:
        if isinstance(item, Pause):
            self._waiting.append(item)
        else:
            self._waiting.append(_Line(item, self._voice, self._partner or None))

    def change_voice(self, voice: str, others: Sequence[str]) -> None:
        """Switch the voice.

        Its partner is the voice that spoke last, else the partner so far, else another that the text names.
        """
        has_spoken = self._waiting or self.stream
        candidates = [self._voice if has_spoken else "", self._partner, *others]
        self._partner = next((each for each in candidates if each not in ("", voice)), "")
        self._voice = voice

    def end(self) -> None:
        self._ended = True

    def cancel(self) -> None:
        self.closed = True
        self.stream = None

    def take_events(self) -> list[Event]:
        """Feed the stream what it can take, and give all that is ready."""
        if self.closed:
            return []
        try:
            self.job.check()
            if self.error:
                raise self.error
            return list(self._events())
        except (Exception, Cancelled) as error:
            self.cancel()
            return [Done(error)]

    def _events(self) -> Iterator[Event]:
        while True:
            if self.stream:
                self._feed(self.stream)
                yield from self._audio(self.stream)
            if self.stream and self.stream.can_step:
                return
            yield from [Spoken()] * self._unanswered  # the model wants more text, or is done
            self._unanswered = 0
            if self.stream or not self._waiting:
                break
            yield from self._start(self._waiting[0])
        if self._ended and not self.stream:
            self.closed = True
            yield Done()

    def _start(self, item: _Line | Pause) -> Iterator[Event]:
        if isinstance(item, _Line) and self._frames_left:
            self.stream = self._new_stream([item.voice, item.partner] if item.partner else [item.voice])
            self._frames_out = 0
            return
        self._waiting.popleft()
        if isinstance(item, _Line):
            yield Audio(item.passage, NO_SAMPLES, cut=True)
        elif self._frames_left:
            yield item
        yield Spoken()

    def _feed(self, stream: Stream) -> None:
        while self._waiting and not stream.text_has_ended:
            line = self._waiting[0]
            if (
                isinstance(line, Pause)
                or line.voice not in stream.voices
                or (stream.words_added >= WORDS_A_STREAM and not line.passage.continues)
            ):
                stream.text_has_ended = True
            else:
                self._waiting.popleft()
                self._add(stream, line)
        stream.text_has_ended = stream.text_has_ended or self._ended

    def _add(self, stream: Stream, line: _Line) -> None:
        new = line.passage
        if self._chunks and new.continues:
            old = self._chunks[-1].passage
            self._chunks[-1].passage = replace(
                old, text=f"{old.text} {new.text}", written=old.written + " " + new.written
            )
        else:
            self._chunks.append(_Chunk(new, stream.words_added))
        stream.add(new.text, line.voice)
        self._unanswered += 1

    def _audio(self, stream: Stream) -> Iterator[Audio]:
        while stream.frames and self._frames_left:
            while self._next_chunk_has_begun(stream):
                yield self._close_chunk(stream, cut=False)
            yield Audio(self._chunks[0].passage, stream.frames.popleft(), final=False)
            self._frames_out += 1
            self._frames_left -= 1
        is_whole = stream.is_finished and not stream.frames
        if is_whole or not self._frames_left:
            while self._chunks:
                yield self._close_chunk(stream, cut=not is_whole)
            self.stream = None

    def _next_chunk_has_begun(self, stream: Stream) -> bool:
        """Tell whether the audio has reached the second chunk. The text runs ahead, so its start is known in time."""
        if len(self._chunks) < 2:
            return False
        word = stream.word(self._chunks[1].first_word)
        if word is None:
            return False
        _, frame = word
        return frame <= self._frames_out

    def _close_chunk(self, stream: Stream, *, cut: bool) -> Audio:
        """End the first chunk at the frame that has been reached, where the next one begins."""
        chunk = self._chunks.popleft()
        end_word = stream.words_added
        if self._chunks:
            following = self._chunks[0]
            following.first_frame = self._frames_out
            end_word = following.first_word
        return Audio(chunk.passage, NO_SAMPLES, cut=cut, words=self._words_heard(stream, chunk, end_word))

    def _words_heard(self, stream: Stream, chunk: _Chunk, end_word: int) -> list[Word]:
        """Time the chunk's words whose audio has begun. The model tells only starts, so each lasts until the next."""
        begun = filter(None, map(stream.word, range(chunk.first_word, end_word)))
        heard = [(text, frame) for text, frame in begun if frame < self._frames_out]
        frames = [frame for _, frame in heard] + [self._frames_out]
        seconds = [(frame - chunk.first_frame) * FRAME_S for frame in frames]
        return [Word(text, start, end) for (text, _), (start, end) in zip(heard, pairwise(seconds), strict=True)]
