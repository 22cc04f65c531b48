"""Finds the voices that a request names: the model's own, and cloned ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kitten_speech.core.capabilities import Capabilities
from kitten_speech.voices import library
from kitten_speech.voices.blends import format_blend, is_blend, parse_blend
from kitten_speech.voices.voice import Voice


@dataclass(frozen=True)
class ResolvedVoice:
    name: str  # a built-in voice or a blend, as the model spells it. With `cloned` it only stands in
    language: str
    cloned: Voice | None

    @classmethod
    def of(cls, name: str, cloned: Voice | None, capabilities: Capabilities) -> "ResolvedVoice":
        """Resolve a built-in voice, a blend or a cloned voice. Raises RequestError if the model cannot use it."""
        if cloned:
            capabilities.require_cloning()
            return cls(capabilities.default_voice, capabilities.cloned_language, cloned)
        if capabilities.blends and name not in capabilities.voices and is_blend(name):
            parts = [(capabilities.voice(part), weight) for part, weight in parse_blend(name)]
            first_voice, _ = parts[0]
            return cls(format_blend(parts), capabilities.language(first_voice), None)
        return cls(capabilities.voice(name), capabilities.language(name), None)

    @property
    def key(self) -> str:
        """What tells voices apart, whatever names they go by."""
        return self.cloned.digest if self.cloned else self.name


class ClonedVoices:
    """Where a request's cloned voices come from. This one has none. None stands for a built-in voice."""

    aliases: Mapping[str, str] = {}  # the voice that a tag means by another name, which is in lower case

    def resolve(self, name: str, capabilities: Capabilities) -> ResolvedVoice:
        """Resolve the name in a [voice:NAME] tag. Raises RequestError if it is unknown."""
        name = self.aliases.get(name.casefold(), name)
        return ResolvedVoice.of(name, self.named(name, capabilities), capabilities)

    def named(self, name: str, capabilities: Capabilities) -> Voice | None:
        """Find the voice of a [voice:NAME] tag."""
        return None

    def own(self, name: str, capabilities: Capabilities) -> Voice | None:
        """Find the voice that the request starts in."""
        return self.named(name, capabilities)


class SavedVoices(ClonedVoices):
    """The user's library. It reads each voice once."""

    def __init__(self, *, files: bool) -> None:
        """With `files`, the request's own voice may be the path of a voice file. A text never names one."""
        self._files = files
        self._found: dict[str, Voice | None] = {}
        self._read: dict[str, Voice] = {}  # by path

    def named(self, name: str, capabilities: Capabilities) -> Voice | None:
        if name not in self._found:
            self._found[name] = library.cloned_voice(name, capabilities)
        return self._found[name]

    def own(self, name: str, capabilities: Capabilities) -> Voice | None:
        if not (self._files and name.endswith(library.SUFFIX)):
            return self.named(name, capabilities)
        if name not in self._read:
            self._read[name] = library.read(Path(name))
        return self._read[name]
