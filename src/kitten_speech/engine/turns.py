"""The engine for a model that speaks one passage at a time. Its sessions take turns, passage by passage."""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator

from kitten_speech.core.job import Cancelled, Job
from kitten_speech.core.request import Request
from kitten_speech.engine.base import Audio, Done, Engine, Event, Run, Session, Spoken
from kitten_speech.text.passage import Passage, Pause
from kitten_speech.voices.voice import Voice

Speak = Callable[[Passage], Iterator[Audio | Run | None]]  # None ends the turn before the passage has ended


class TurnTakingEngine(Engine):
    """A family fills in `begin`. Nothing else runs during a session's turn, so they may share scratch memory."""

    def __init__(self) -> None:
        self._sessions: list[_Session] = []  # in the order of their turns

    @abstractmethod
    def begin(self, request: Request, cloned: Voice | None, job: Job) -> Speak:
        """Prepare the voice and seed the generators. The result is called for each of the request's passages."""

    def open(self, request: Request, cloned: Voice | None, job: Job) -> Session:
        session = _Session(self.begin(request, cloned, job), job)
        self._sessions.append(session)
        return session

    def step(self) -> list[tuple[Session, Event]]:
        self._sessions = [session for session in self._sessions if not session.closed]
        session = self._whose_turn()
        if session is None:
            return []
        event = session.advance()
        if not session.has_the_turn:
            self._sessions.remove(session)
            self._sessions.append(session)
        return [] if event is None else [(session, event)]

    def _whose_turn(self) -> "_Session | None":
        speaking = [session for session in self._sessions if session.has_the_turn]
        finished = [session for session in self._sessions if session.ended and not session.has_work]
        waiting = [session for session in self._sessions if session.has_work]
        candidates = speaking or finished or waiting
        return candidates[0] if candidates else None


class _Session(Session):
    def __init__(self, speak: Speak, job: Job) -> None:
        self._speak = speak
        self._job = job
        self.waiting: deque[Passage | Pause] = deque()
        self.speaking: Iterator[Audio | Run | Pause | None] | None = None  # the rest of the item under way
        self.has_the_turn = False
        self.ended = False
        self.closed = False

    @property
    def has_work(self) -> bool:
        return bool(self.speaking or self.waiting)

    def push(self, item: Passage | Pause) -> None:
        self.waiting.append(item)

    def end(self) -> None:
        self.ended = True

    def cancel(self) -> None:
        self.closed = True
        self.speaking = None

    def advance(self) -> Event | None:
        """Work until the next event, or the end of the turn."""
        try:
            self._job.check()
            if not self.has_work:
                self.closed = True
                return Done()
            if self.speaking is None:
                item = self.waiting.popleft()
                self.speaking = iter([item]) if isinstance(item, Pause) else self._speak(item)
            event = next(self.speaking, Spoken())
        except (Exception, Cancelled) as error:
            self.cancel()
            return Done(error)
        if isinstance(event, Spoken):
            self.speaking = None
        self.has_the_turn = event is not None and self.speaking is not None
        return event
