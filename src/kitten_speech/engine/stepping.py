"""The engine for a model whose steps serve several sessions at once."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Generic, TypeVar

from kitten_speech.engine.base import Engine, Event, Session


class SteppedSession(Session):
    closed = False  # it has given its last event, or was cancelled

    @abstractmethod
    def take_events(self) -> Iterable[Event]:
        """Give the events that are ready, in the order of the text."""


SessionType = TypeVar("SessionType", bound=SteppedSession)


class SteppingEngine(Engine, Generic[SessionType]):
    """A family fills in `work`, and its `open` adds to `sessions`."""

    def __init__(self) -> None:
        self.sessions: list[SessionType] = []

    @abstractmethod
    def work(self) -> None:
        """Advance the sessions whose turn it is. A failure goes to their events."""

    def step(self) -> list[tuple[Session, Event]]:
        events = self.collect_events()  # a pause or an end needs no work
        if not events:
            self.work()
            events = self.collect_events()
        return events

    def collect_events(self) -> list[tuple[Session, Event]]:
        events: list[tuple[Session, Event]] = []
        for session in self.sessions:
            events += [(session, event) for event in session.take_events()]
        self.sessions = [session for session in self.sessions if not session.closed]
        return events
