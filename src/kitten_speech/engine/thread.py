"""The one thread that runs an engine, however many threads wait for its audio.

One thread means one pool of OpenMP threads, one malloc arena and one owner of any CUDA graph. It steps the engine
only while somebody waits for an event, so nothing runs while a lone caller handles a piece of audio.
"""

import atexit
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

from kitten_speech.core.job import CANCEL_POLL_S, Cancelled, Job
from kitten_speech.engine.base import Done, Engine, Event, Session
from kitten_speech.errors import RequestError
from kitten_speech.system.gpu import device_lost

T = TypeVar("T")


class Inbox:
    """The events of one session that its caller has not read yet."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.events: deque[Event] = deque()


class EngineThread:
    """Runs the calls that are submitted, and between them steps the engine and delivers its events."""

    def __init__(self) -> None:
        self.engine: Engine | None = None
        self.inboxes: dict[Session, Inbox] = {}  # of the open sessions. Only this thread changes it
        self.preparing_voice = False  # which may import libraries for seconds, where no cancel can stop it
        self._changed = threading.Condition()
        self._calls: deque[Callable[[], None]] = deque()
        self._awaited: set[Inbox] = set()
        self._stopping = False
        self._thread: threading.Thread | None = None

    @property
    def running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def submit(self, function: Callable[[], T]) -> Future[T]:
        """Run `function` on this thread, between two steps and in the order of the calls."""
        future: Future[T] = Future()
        if sys.is_finalizing():  # a stream that was left open closes now, when no thread can run any more
            future.set_exception(Cancelled())
            return future

        def call() -> None:
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(_explained(error))

        with self._changed:
            self._calls.append(call)
            self._changed.notify_all()
            if not self.running:  # a fork leaves it behind
                self._thread = threading.Thread(target=self._run, name="kitten-speech engine", daemon=True)
                self._thread.start()
                _remember(self)
        return future

    @contextmanager
    def voice_preparation(self) -> Iterator[None]:
        self.preparing_voice = True
        try:
            yield
        finally:
            self.preparing_voice = False

    def next_event(self, inbox: Inbox) -> Event:
        """Wait for a session's next event. Raises Cancelled soon after a cancel, whatever the engine is doing."""
        with self._changed:
            try:
                self._awaited.add(inbox)
                self._changed.notify_all()
                while not inbox.events:
                    inbox.job.check()
                    self._changed.wait(CANCEL_POLL_S)
                return inbox.events.popleft()
            finally:
                self._awaited.discard(inbox)

    def deliver(self, inbox: Inbox, event: Event) -> None:
        if isinstance(event, Done) and event.error is not None:
            event = Done(_explained(event.error))
        with self._changed:
            inbox.events.append(event)
            self._changed.notify_all()

    def stop(self) -> None:
        """End the thread, once its model is no longer used."""
        if _exiting.is_set():  # nobody would wait for the thread to free the weights
            return
        with self._changed:
            self._stopping = True
            self._changed.notify_all()

    def settle(self) -> None:
        """Cancel every session, and wait until the thread has left the engine."""
        if self._thread is None or not self.running:
            return
        for inbox in list(self.inboxes.values()):
            inbox.job.cancel()
        idle = self.submit(lambda: None)
        while self.running and (self._stopping or not idle.done()):
            self._thread.join(CANCEL_POLL_S / 10)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopping or self._calls or self._somebody_waits())
                if self._stopping and not self._calls:
                    break
                work = self._calls.popleft() if self._calls else self._step
            work()
            del work  # it may hold the last reference to the model, whose finalizer stops this thread
        self._fail_sessions(Cancelled())
        self.engine = None

    def _somebody_waits(self) -> bool:
        return any(not inbox.events for inbox in self._awaited)

    def _step(self) -> None:
        assert self.engine is not None
        try:
            events = self.engine.step()
        except Exception as error:  # a bug in the engine, which must not leave its callers waiting
            self._fail_sessions(error)
            return
        for session, event in events:
            self.deliver(self.inboxes[session], event)
            if isinstance(event, Done):
                del self.inboxes[session]

    def _fail_sessions(self, error: BaseException) -> None:
        while self.inboxes:
            session, inbox = self.inboxes.popitem()
            self.deliver(inbox, Done(error))
            session.cancel()


def _explained(error: BaseException) -> BaseException:
    """A dead GPU is named as that, so that whoever runs this process can replace it."""
    if isinstance(error, Cancelled | RequestError):
        return error
    return device_lost(error) or error


# Not weak references: a thread whose model is gone is still inside torch while it frees the weights.
_threads: set[EngineThread] = set()
_exiting = threading.Event()


def _remember(thread: EngineThread) -> None:
    _threads.difference_update([each for each in list(_threads) if not each.running])
    _threads.add(thread)


@atexit.register
def _settle_all() -> None:
    """A daemon thread that is still inside torch when the interpreter ends would abort the process."""
    _exiting.set()
    for thread in list(_threads):
        thread.settle()
