"""A job's text that arrives in parts while the job runs."""

import queue
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

from kitten_speech.core.job import Job
from kitten_speech.errors import RequestError, quoted
from kitten_speech.text.arriving import FLUSH, SILENCE, SilenceWatch
from kitten_speech.text.limits import ArrivingLimits


class LiveText:
    """One thread adds the parts, and the job's thread iterates over them. A bad part fails the job."""

    def __init__(
        self, job: Job, waiting: Callable[[int], AbstractContextManager[None]], *, times_silences: bool
    ) -> None:
        """Start with no parts.

        `waiting` surrounds each wait for a part, and is given the number of those that were taken. Without
        `times_silences`, only a command marks a silence, so that the same commands always give the same audio.
        """
        self.job = job
        self.error: RequestError | None = None
        self._waiting = waiting
        self._times_silences = times_silences
        self._parts: queue.SimpleQueue[list[str] | None] = queue.SimpleQueue()  # each as its fragments. None ends them
        self._limits = ArrivingLimits()
        self._ended = False

    def add(self, part: object, *, more: bool, flush: object = None) -> None:
        try:
            if self._ended:
                raise RequestError("this job's text has ended already. Only a job with more: true takes text.")
            if not isinstance(part, str):
                raise RequestError("a part of the text must be a string.")
            if flush not in (None, False, True, "sentence"):
                raise RequestError(f"unknown flush {quoted(flush)}. Allowed: true, false, sentence.")
            self._limits.add(part)
        except RequestError as error:
            self.error = self.error or error
            self.cancel()
            return
        self._ended = not more
        fragments = [part] if part else []
        if flush:
            fragments.append(SILENCE if flush == "sentence" else FLUSH)
        self._parts.put(fragments)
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
        watch = SilenceWatch()
        taken = 0
        while True:
            with self._waiting(taken) if self._parts.empty() and not self._ended else nullcontext():
                try:
                    fragments = self._parts.get(timeout=watch.patience_s if self._times_silences else None)
                    taken += 1
                except queue.Empty:
                    fragments = [SILENCE]
                self.job.check()
            if fragments is None:
                return
            for fragment in fragments:
                watch.add(fragment)
                yield fragment
