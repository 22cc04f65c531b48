"""The steps of a request's text, of which the later ones can be looked at before their turn."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator

from kitten_speech.text.front_end import Script, Step
from kitten_speech.text.passage import Passage, Pause, VoiceChange

Progress = tuple[int, int]  # done and in all


class Steps:
    def __init__(self, script: Script, *, is_at_hand: bool) -> None:
        """`is_at_hand` says that reading on waits for no text."""
        self.is_at_hand = is_at_hand
        self._unread = ((step, script.progress) for step in script)
        self._read_ahead: deque[tuple[Step, Progress]] = deque()

    def __iter__(self) -> Iterator[tuple[Step, Progress]]:
        """Yield each step, and the progress after it."""
        while self._read_ahead or self._read_one():
            yield self._read_ahead.popleft()

    def upcoming(self, first: Iterable[Passage | Pause] = ()) -> Iterator[Passage | Pause]:
        """Yield `first`, and then what is to be spoken after the current step, as far as that is known."""
        yield from first
        for index in itertools.count():
            if index == len(self._read_ahead) and not (self.is_at_hand and self._read_one()):
                return
            step, _ = self._read_ahead[index]
            yield from without_voices(step)

    def _read_one(self) -> bool:
        found = next(self._unread, None)
        if found:
            self._read_ahead.append(found)
        return found is not None


def without_voices(step: Step) -> list[Passage | Pause]:
    return [item for item in step if not isinstance(item, VoiceChange)]
