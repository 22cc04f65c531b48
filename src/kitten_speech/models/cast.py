"""The voices that one request speaks in: its own, and those that its text names."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kitten_speech.capabilities import Capabilities
from kitten_speech.models import saved
from kitten_speech.models.voice import Voice

FindCloned = Callable[[str], Voice | None]  # takes a name as a text has it. None means a built-in voice


@dataclass(frozen=True)
class Role:
    voice: str  # a built-in voice, as the model spells it. With `cloned` it only stands in
    language: str
    cloned: Voice | None

    @property
    def key(self) -> str:
        """What tells voices apart, whatever names they go by."""
        return self.cloned.digest if self.cloned else self.voice


class Cast:
    """Turns the names of voices into roles. It looks each name up once."""

    def __init__(self, offered: Capabilities, find_cloned: FindCloned | None = None) -> None:
        self._offered = offered
        self._find_cloned = find_cloned
        self._roles: dict[str, Role] = {}

    def role(self, name: str) -> Role:
        """Raises RequestError for a name that is unknown."""
        if name not in self._roles:
            cloned = self._find_cloned(name) if self._find_cloned else None
            self._roles[name] = self.role_of(name, cloned)
        return self._roles[name]

    def role_of(self, name: str, cloned: Voice | None) -> Role:
        if cloned:
            self._offered.require_cloning()
            return Role(self._offered.default_voice, self._offered.cloned_language, cloned)
        return Role(self._offered.voice(name), self._offered.language(name), None)

    def language(self, name: str) -> str:
        return self.role(name).language

    def cloned_among(self, names: Iterable[str]) -> dict[str, Voice]:
        """Checks every name. The result lets another process find the cloned ones."""
        return {name: cloned for name in names if (cloned := self.role(name).cloned)}


def with_saved_voices(offered: Capabilities) -> Cast:
    return Cast(offered, lambda name: saved.cloned_voice(name, offered))
