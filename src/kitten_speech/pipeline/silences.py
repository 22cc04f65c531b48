"""Notices when an iterator of text falls silent."""

import contextvars
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from itertools import islice
from queue import SimpleQueue
from time import monotonic

from kitten_speech.core.job import Job
from kitten_speech.text.arriving import SILENCE, SilenceWatch


def with_silences(fragments: Iterable[str], job: Job) -> Iterator[str]:
    """Yield the fragments, and SILENCE where the next is late. Another thread fetches each when it is asked for."""
    iterator = iter(fragments)
    requests: SimpleQueue[Future[list[str]] | None] = SimpleQueue()  # each for one fragment, or none at the end

    def fetch() -> None:
        while request := requests.get():
            try:
                request.set_result(list(islice(iterator, 1)))
            except BaseException as error:
                request.set_exception(error)

    # A daemon, since the iterator may never return.
    threading.Thread(
        target=contextvars.copy_context().run, args=[fetch], name="kitten-speech text", daemon=True
    ).start()
    watch = SilenceWatch()
    try:
        while True:
            request: Future[list[str]] = Future()
            requests.put(request)
            if watch.patience_s is not None:
                start = monotonic()
                if wait([request], watch.patience_s).done:
                    watch.patience_s -= monotonic() - start  # a chat model sends empty fragments during a tool call
                else:
                    watch.add(SILENCE)
                    yield SILENCE
            if not (fetched := job.wait_for(request)):
                return
            watch.add(fetched[0])
            yield fetched[0]
    finally:
        requests.put(None)
