"""One reply whose text arrives in parts, over a WebSocket or Wyoming.

Each finished sentence becomes a job. A model that takes words as they arrive has one job for the whole reply.
"""

import asyncio
from collections.abc import Mapping
from typing import Any

from kitten_speech.core.job import Watcher
from kitten_speech.errors import SpeechError
from kitten_speech.server.jobs import WorkerJob
from kitten_speech.server.orders import FOREIGN_WORDS, foreign_words, read_order
from kitten_speech.server.service import Service
from kitten_speech.text.parse import markup
from kitten_speech.text.parse.feed import SentenceBuffer
from kitten_speech.text.pronounce.foreign import LEFT_OUT
from kitten_speech.text.script import check_text_so_far, named_voices


class Turn:
    """One task adds the text, and another speaks it. All its parts together have the limits of one input."""

    def __init__(self, service: Service, fields: Mapping[str, Any], *, by_sentence: bool, early: bool) -> None:
        """`fields` are those of a request, but for its input. Raises SpeechError if they are refused."""
        self._service = service
        self._fields = fields
        self._early = early
        self._runner = service.usable_runner(fields.get("model"))
        example = read_order(self._runner.tool, {**fields, "input": "A"}, early=early)
        self.output = example.output
        self.ignored = example.ignored
        self.error: SpeechError | None = None  # that ended it early
        tool = self._runner.tool
        self.is_live = by_sentence and early and tool.offered.live_words and tool.parsed_options.concurrency > 1
        self._sentences = SentenceBuffer() if by_sentence and not self.is_live else None
        self._foreign_words = foreign_words(tool, example.speech["voice"])
        self._more_text: list[str | None] | None = None  # of the live job, once its first words have come
        self._text = ""  # all so far
        self._emotion = ""  # the tag that is in force
        self._ready: asyncio.Queue[str | None] = asyncio.Queue()
        self._voice = ""  # the tag of the voice that is speaking, once the text has changed it
        self._job: WorkerJob | None = None

    def add(self, text: str) -> None:
        if self.error or not text:
            return
        self._text += text
        try:
            check_text_so_far(self._text, self._runner.tool.offered)
        except SpeechError as error:
            self.abort(error)
            return
        if self._more_text is not None:
            self._more_text.append(text)
        elif self.is_live and self._text.strip():
            self._more_text = []
            self._ready.put_nowait(self._text)
        elif self._sentences:
            self._queue(self._sentences.add(text), more_to_come=True)

    def end(self) -> None:
        if self._more_text is not None:
            self._more_text.append(None)
        elif self._sentences:
            self._queue(self._sentences.end(), more_to_come=False)
        else:
            self._ready.put_nowait(self._text.strip())
        self._ready.put_nowait(None)

    def _queue(self, sentences: list[str], *, more_to_come: bool) -> None:
        """Judge foreign words by the whole reply. As a job of its own, one sentence of them would be refused."""
        try:
            for sentence in sentences:
                speakable = self._foreign_words.remove(sentence).strip()
                self._foreign_words.check(more_to_come=more_to_come)
                self._ready.put_nowait(speakable)
        except SpeechError as error:
            self.abort(error)
        if self._foreign_words.were_found and FOREIGN_WORDS not in self.ignored:
            self.ignored = [*self.ignored, FOREIGN_WORDS]
            Watcher().warn(f"Warning: {LEFT_OUT}")

    def abort(self, error: SpeechError) -> None:
        """Stop the sentence under way, and drop the rest."""
        self.error = self.error or error
        self._ready.put_nowait(None)
        if self._job:
            self._job.finish(error)

    async def next_text(self) -> str | None:
        """Wait for the next text to speak. None at the end, or after `abort`."""
        while (text := await self._ready.get()) == "":
            pass
        return None if self.error else text

    def speak(self, text: str) -> WorkerJob:
        """Start the job for a text from `next_text`. The caller closes it."""
        if self.error:
            raise self.error
        with_tags = self._with_tags_in_force(text)
        order = read_order(self._runner.tool, {**self._fields, "input": with_tags}, early=self._early)
        if self._more_text is not None:
            order.speech["more"] = True
        self._job = self._service.submit(self._runner, order)
        if self._more_text is not None:
            self._job.more_text = self._more_text
        return self._job

    def _with_tags_in_force(self, text: str) -> str:
        """Each sentence is a job of its own, so it must be told the voice and the emotion of the one before."""
        tags = self._voice + ("" if markup.EMOTION.match(text) else self._emotion)
        since_the_change = tags + text
        if named_voices(text, self._runner.tool.parsed_options):
            *_, change = markup.VOICE.finditer(text)
            self._voice = f"{change[0]}\n\n"
            since_the_change = text[change.end() :]
        self._emotion = markup.last_emotion(since_the_change)
        return tags + text
