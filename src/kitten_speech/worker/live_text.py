"""A job's text that arrives in parts while the job runs."""

import queue
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

from kitten_speech.core.capabilities import Capabilities
from kitten_speech.core.job import Job
from kitten_speech.errors import RequestError
from kitten_speech.text.limits import check_text_so_far


class LiveText:
    """One thread adds the parts, and the job's thread iterates over them. A bad part fails the job."""

    def __init__(
        self, capabilities: Capabilities, job: Job, waiting: Callable[[int], AbstractContextManager[None]]
    ) -> None:
        """Start with no parts.

        `waiting` surrounds each wait for a part, and is given the number of those that were taken.
        """
        self.job = job
        self.error: RequestError | None = None
        self._capabilities = capabilities
        self._waiting = waiting
        self._parts: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # None ends them
        self._text = ""  # all so far, which has the limits of a text that comes whole
        self._ended = False

    def add(self, part: object, *, more: bool) -> None:
        try:
            if self._ended:
                raise RequestError("this job's text has ended already. Only a job with more: true takes text.")
            if not isinstance(part, str):
                raise RequestError("a part of the text must be a string.")
            if part:
                self._text += part
                check_text_so_far(self._text, self._capabilities)
        except RequestError as error:
            self.error = self.error or error
            self.cancel()
            return
        self._ended = not more
        self._parts.put(part)
        if self._ended:
            self._parts.put(None)

    def end(self) -> None:
        if not self._ended:
            self.add("", more=False)

    def cancel(self) -> None:
        """Cancel the job, and end its wait for a part. A signal handler may call this."""
        self.job.cancel()
        self._parts.put(None)

    def __iter__(self) -> Iterator[str]:
        taken = 0
        while True:
            with self._waiting(taken) if self._parts.empty() and not self._ended else nullcontext():
                part = self._parts.get()
                self.job.check()
            if part is None:
                return
            taken += 1
            if part:
                yield part
