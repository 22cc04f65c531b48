"""The engine's sessions for one request, whose text may change its voice."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from kitten_speech.models.loaded import SessionProxy
from kitten_speech.voices.resolver import ResolvedVoice


class Sessions(ExitStack):
    """Holds a session for each voice, opened when it first speaks. A model with several speakers has one."""

    def __init__(
        self,
        open_session: Callable[[ResolvedVoice, int], SessionProxy],
        voice: ResolvedVoice,
        named: Sequence[ResolvedVoice],
        speakers: int,
    ) -> None:
        """`open_session` also takes the number of earlier sessions, and `named` are the voices that the text names."""
        super().__init__()
        self._open = open_session
        self._voice = voice
        self._named = named
        self._is_shared = speakers > 1
        self._sessions: dict[str, SessionProxy] = {}

    @property
    def opened(self) -> list[SessionProxy]:
        return list(self._sessions.values())

    def current(self) -> SessionProxy:
        """Return the session of the voice that is speaking, and open it if need be."""
        key = "" if self._is_shared else self._voice.key
        if key not in self._sessions:
            session = self.enter_context(self._open(self._voice, len(self._sessions)))
            if self._is_shared:
                session.change_voice(self._voice.name, [each.name for each in self._named])
            self._sessions[key] = session
        return self._sessions[key]

    def change_to(self, voice: ResolvedVoice) -> None:
        self._voice = voice
        if self._is_shared and self._sessions:
            self.current().change_voice(voice.name, ())
