"""One utterance whose text arrives in parts, over a WebSocket or Wyoming."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from itertools import dropwhile, takewhile
from typing import Any

from kitten_speech.errors import RequestError, SpeechError
from kitten_speech.server.connections import Connection
from kitten_speech.server.jobs import WorkerJob
from kitten_speech.server.requests import read_request
from kitten_speech.server.service import Service
from kitten_speech.text.arriving import FLUSH, SILENCE, SilenceWatch
from kitten_speech.text.limits import ArrivingLimits
from kitten_speech.text.parse.hidden import HiddenFilter

# About half an hour of speech. A chat model writes far faster than anyone speaks, so most of a long reply must wait.
MAX_WAITING_CHARS = 32_768
_STEP_CHARS = 4096  # of a large part, so that one past the limit is refused before all of it has been read


class ArrivingText:
    """One task adds the text, and another speaks it as one job."""

    def __init__(self, service: Service, fields: Mapping[str, Any], *, live: bool, early: bool) -> None:
        """Check the fields of a request, but for its input. Raises SpeechError if they are refused.

        A `live` text is spoken from its first words on. Any other waits for a flush, or for its end.
        """
        self._service = service
        self._supervisor, self._fields = service.route(fields)
        self._live = live
        self._early = early
        self.output = read_request(self._supervisor, {**self._fields, "input": "A"}, early=early).output
        self.is_by_sentence = live  # or has been flushed
        self.error: SpeechError | None = None  # that ended it early
        self._written: list[str] = []  # all so far
        self._has_words = False
        self._held: list[str] = []  # the parts that wait for a flush
        self._released: list[str | None] = []  # the parts and marks that wait for the job. None is the end
        self._limits = ArrivingLimits()
        self._backlog = _Backlog()
        self._watch = SilenceWatch()
        self._silence: asyncio.TimerHandle | None = None
        self._can_start = asyncio.Event()
        self._job: WorkerJob | None = None

    @property
    def text(self) -> str:
        return "".join(self._written)

    def add(self, part: str) -> None:
        if self.error or not part:
            return
        try:
            if self._job:
                self._backlog.take_off_spoken(self._job, has_all=not self._held)
            self._backlog.add(part)
            self._limits.add(part)
        except SpeechError as error:
            self.abort(error)
            return
        self._written.append(part)
        self._has_words = self._has_words or not part.isspace()
        if self._live:
            self._release(part)
        else:
            self._held.append(part)

    def flush(self) -> None:
        """Have all the text so far spoken, and keep the utterance open."""
        if self._has_words and not self.error and self._written[-1] is not FLUSH:
            self._written.append(FLUSH)
            self.is_by_sentence = True
            self._release(FLUSH)

    def end(self) -> None:
        self._release(None)
        self._can_start.set()

    def abort(self, error: SpeechError) -> None:
        """Stop the job, and drop the rest of the text."""
        self.error = self.error or error
        self._can_start.set()
        if self._job:
            self._job.finish(error)

    async def has_speech(self) -> bool:
        """Wait until its job can start. False if it has ended without any text, and raises after `abort`."""
        await self._can_start.wait()
        if self.error:
            raise self.error
        return self._has_words

    @asynccontextmanager
    async def speaking(self, connection: Connection) -> AsyncIterator[WorkerJob]:
        """Start the job, and close it after the block. The client's silence counts only while it awaits text."""
        connection.set_speaking(True)
        try:
            with closing(await self._start()) as job:
                job.listeners.append(lambda job: connection.set_speaking(job.done or not job.awaits_text))
                yield job
        finally:
            connection.set_speaking(False)

    def _release(self, last: str | None) -> None:
        """Let the job have what was held, and then `last`.

        The silence after it is timed here and not in the worker, so that a new worker repeats the audio of a lost one.
        """
        self._released += [*self._held, last]
        self._held = []
        if self._has_words:
            self._can_start.set()
        if self._job:
            self._pass_on(self._job)
        if self._silence:
            self._silence.cancel()
        if last is not None:
            self._watch.add(last)
            if self._watch.patience_s is not None:
                self._silence = asyncio.get_running_loop().call_later(self._watch.patience_s, self._release, SILENCE)

    def _pass_on(self, job: WorkerJob) -> None:
        parts, self._released = self._released, []
        for part in parts:
            job.add_text(part)

    async def _start(self) -> WorkerJob:
        """Start a job for the whole text if that has ended and fits one request. Otherwise start a live one."""
        first_part = "".join(filter(None, takewhile(bool, self._released)))
        limit = self._supervisor.capabilities.max_input_chars
        is_live = self.is_by_sentence or len(first_part) > limit
        if is_live:
            size = max(limit // 2, 1)  # which leaves room for instructions
            first_part, *others = (first_part[at : at + size] for at in range(0, len(first_part), size))
            self._released = [*others, *dropwhile(bool, self._released)]
        job = read_request(self._supervisor, {**self._fields, "input": first_part}, early=self._early, live=is_live)
        await self._service.fetch_aligner_for(job)
        if self.error:
            raise self.error
        if is_live:
            self._pass_on(job)
        self._service.submit(job)
        self._job = job
        return job


class _Backlog:
    """Counts the characters that wait to be spoken. Hidden ones, such as a chat model's thinking, do not count."""

    def __init__(self) -> None:
        self._hidden = HiddenFilter()
        self._waiting = 0
        self._sentences_taken_off = 0

    def add(self, part: str) -> None:
        """Raises RequestError if too much would wait."""
        for at in range(0, len(part), _STEP_CHARS):
            visible = self._hidden.add(part[at : at + _STEP_CHARS])
            self._waiting = len(visible) + (0 if self._hidden.takes_back else self._waiting)
            if self._waiting > MAX_WAITING_CHARS:
                raise RequestError(
                    f"too much text is waiting to be spoken. Allowed: {MAX_WAITING_CHARS} characters. "
                    "Send the rest as the audio comes."
                )

    def take_off_spoken(self, job: WorkerJob, *, has_all: bool) -> None:
        """Take off what the job has begun to speak. `has_all` says that it has been given all the text so far."""
        spoken = sum(len(sentence.text) + len(" ") for sentence in job.sentences[self._sentences_taken_off :])
        self._sentences_taken_off = len(job.sentences)
        self._waiting = 0 if has_all and job.awaits_text else max(self._waiting - spoken, 0)
