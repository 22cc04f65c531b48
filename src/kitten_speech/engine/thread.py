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
from queue import SimpleQueue
from typing import TypeVar

from kitten_speech.core.job import Cancelled, Job
from kitten_speech.engine.base import Done, Engine, Event, Session
from kitten_speech.errors import RequestError
from kitten_speech.system.gpu import device_lost

T = TypeVar("T")


class Inbox:
    """The events of one session that its caller has not read yet."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.events: SimpleQueue[Event] = SimpleQueue()  # which a signal handler may add to


class EngineThread:
    """Runs the calls that are submitted, and between them steps the engine and delivers its events."""

    def __init__(self) -> None:
        self.engine: Engine | None = None
        self.inboxes: dict[Session, Inbox] = {}  # of the open sessions. Only this thread changes it
        self._preparing_voice = False  # with the makers' code, whose imports no cancel can stop
        self._changed = threading.Condition()
        self._calls: deque[Callable[[], None]] = deque()
        self._awaited: set[Inbox] = set()  # the empty ones whose callers are waiting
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
        self._preparing_voice = True
        self._notify()
        try:
            yield
        finally:
            self._preparing_voice = False

    def wait_until_idle(self) -> None:
        """Wait until the engine has ended its current step and all that was asked of it so far.

        It does not wait for a voice that is being prepared, which stops by itself once its imports are done.
        """
        idle = self.submit(lambda: None)
        idle.add_done_callback(lambda _: self._notify())
        with self._changed:
            self._changed.wait_for(lambda: idle.done() or self._preparing_voice)

    def next_event(self, inbox: Inbox) -> Event:
        """Wait for a session's next event. A cancel ends the session at once, whatever the engine is doing."""
        try:
            with inbox.job.on_cancel(lambda: inbox.events.put(Done(Cancelled()))):
                with self._changed:
                    if inbox.events.empty():
                        self._awaited.add(inbox)
                        self._changed.notify_all()
                return inbox.events.get()
        finally:
            with self._changed:
                self._awaited.discard(inbox)

    def deliver(self, inbox: Inbox, event: Event) -> None:
        if isinstance(event, Done) and event.error is not None:
            event = Done(_explained(event.error))
        with self._changed:
            self._awaited.discard(inbox)
            inbox.events.put(event)

    def stop(self) -> None:
        """End the thread, once its model is no longer used."""
        with self._changed:
            if not _exiting.is_set():  # or nobody would wait for the thread to free the weights
                self._stopping = True
                self._changed.notify_all()

    def settle(self) -> None:
        """Cancel every session, and wait until the thread has left the engine."""
        if self._thread is None or not self.running:
            return
        for inbox in list(self.inboxes.values()):
            inbox.job.cancel()
        with self._changed:
            stopping = self._stopping
        if stopping:
            self._thread.join()
        else:
            self.submit(lambda: None).result()

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopping or self._calls or self._awaited)
                if self._stopping and not self._calls:
                    break
                work = self._calls.popleft() if self._calls else self._step
            work()
            del work  # it may hold the last reference to the model, whose finalizer stops this thread
        self._fail_sessions(Cancelled())
        self.engine = None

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
    """Turn the error of a dead GPU into DeviceLost, so that whoever runs this process can replace it."""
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
    """Wait for every engine's thread. One that is still inside torch at the exit would abort the process."""
    _exiting.set()
    for thread in list(_threads):
        thread.settle()
