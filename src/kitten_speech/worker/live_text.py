"""A job's text that arrives in parts while the job runs."""

import queue
from collections.abc import Iterator

from kitten_speech.core.capabilities import Capabilities
from kitten_speech.core.job import CANCEL_POLL_S, Job
from kitten_speech.errors import RequestError
from kitten_speech.text.script import check_text_so_far


class LiveText:
    """One thread adds the parts, and the job's thread iterates over them. A bad part fails the job."""

    def __init__(self, offered: Capabilities, job: Job) -> None:
        self.error: RequestError | None = None
        self._offered = offered
        self._job = job
        self._parts: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._text = ""  # all so far, which has the limits of a text that comes whole
        self._ended = False

    def add(self, part: object) -> None:
        try:
            if self._ended:
                raise RequestError("this job's text has ended already. Only a job with more: true takes text.")
            if not isinstance(part, str):
                raise RequestError("a part of the text must be a string.")
            if part:
                self._text += part
                check_text_so_far(self._text, self._offered)
                self._parts.put(part)
        except RequestError as error:
            self.error = self.error or error
            self._job.cancel()

    def end(self) -> None:
        if not self._ended:
            self._ended = True
            self._parts.put(None)

    def __iter__(self) -> Iterator[str]:
        while True:
            self._job.check()
            try:
                part = self._parts.get(timeout=CANCEL_POLL_S)
            except queue.Empty:
                continue
            if part is None:
                return
            yield part
