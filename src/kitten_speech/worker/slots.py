"""Limits how many of a worker's jobs run at once."""

import threading

from kitten_speech.core.job import Job


class Slots:
    """A line of jobs, of which the first `count` may run."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._line: list[Job] = []
        self._changed = threading.Condition()  # re-entrant, so a signal handler may call `wake`

    def __len__(self) -> int:
        return len(self._line)

    def join(self, job: Job) -> None:
        with self._changed:
            self._line.append(job)

    def holds(self, job: Job) -> bool:
        return job in self._line[: self._count]

    def wait(self, job: Job) -> None:
        """Return when the job may run. Raises Cancelled if it is cancelled first."""
        with self._changed:
            self._changed.wait_for(lambda: job.cancelled or self.holds(job))
        job.check()

    def leave(self, job: Job) -> None:
        with self._changed:
            self._line = [each for each in self._line if each is not job]
            self._changed.notify_all()

    def wake(self) -> None:
        """Let the jobs that wait notice a cancel."""
        with self._changed:
            self._changed.notify_all()
