"""One utterance whose text arrives in parts, over a WebSocket or Wyoming."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from typing import Any

from kitten_speech.errors import SpeechError
from kitten_speech.server.connections import Connection
from kitten_speech.server.jobs import WorkerJob
from kitten_speech.server.requests import read_request
from kitten_speech.server.service import Service


class ArrivingText:
    """One task adds the text, and another speaks it as one job. All its parts have the limits of one input."""

    def __init__(self, service: Service, fields: Mapping[str, Any], *, live: bool, early: bool) -> None:
        """Check the fields of a request, but for its input. Raises SpeechError if they are refused.

        A `live` job starts with the first words. Any other waits for the end of the text.
        """
        self._service = service
        self._fields = fields
        self._live = live
        self._early = early
        self._supervisor = service.usable_supervisor(fields.get("model"))
        self.output = read_request(self._supervisor, {**fields, "input": "A"}, early=early).output
        self.text = ""  # all so far
        self.error: SpeechError | None = None  # that ended it early
        self._has_ended = False
        self._can_start = asyncio.Event()
        self._job: WorkerJob | None = None

    def add(self, part: str) -> None:
        if self.error or not part:
            return
        self.text += part
        try:
            self._supervisor.capabilities.check_length(len(self.text))
        except SpeechError as error:
            self.abort(error)
            return
        if self._job:
            self._job.add_text(part)
        elif self._live and part.strip():
            self._can_start.set()

    def end(self) -> None:
        self._has_ended = True
        self._can_start.set()
        if self._job:
            self._job.add_text(None)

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
        return bool(self.text.strip())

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

    async def _start(self) -> WorkerJob:
        first_part = self.text
        job = read_request(self._supervisor, {**self._fields, "input": first_part}, early=self._early, live=self._live)
        await self._service.fetch_aligner_for(job)
        if self.error:
            raise self.error
        if self._live:
            if meanwhile := self.text[len(first_part) :]:
                job.add_text(meanwhile)
            if self._has_ended:
                job.add_text(None)
        self._service.submit(job)
        self._job = job
        return job
