"""Hands out a batch's rows to the models that speak them, several at once to a model that can batch."""

import math
from collections import deque
from collections.abc import Collection, Sequence

from kitten_speech.batch.manifest import Row
from kitten_speech.batch.settings import FULL_BATCH_CHARS


class RowQueue:
    def __init__(
        self, rows: Sequence[Row], rows_at_once: int, workers: int = 1, chars_at_once: int = FULL_BATCH_CHARS
    ) -> None:
        self.waiting = deque(rows)
        self._chars_at_once = chars_at_once
        self._room = min(rows_at_once, math.ceil(len(rows) / workers))  # so that the first to load does not take all
        self._suspects: set[str] = set()

    def take(self, running: Collection[Row]) -> Row | None:
        """Return the next row for a model that is speaking `running`, if it should take one more."""
        if not self.waiting:
            return None
        if running:
            characters = sum(len(row.request.input) for row in running)
            full = len(running) >= self._room or characters >= self._chars_at_once
            if full or any(row.id in self._suspects for row in (*running, self.waiting[0])):
                return None
        return self.waiting.popleft()

    def blame(self, rows: Collection[Row]) -> list[Row]:
        """Return the row that fails, of those that a model had when it died.

        If it had several, any may be the cause. None fails yet, and each is spoken again alone.
        """
        if len(rows) == 1:
            return list(rows)
        self._suspects.update(row.id for row in rows)
        self.waiting.extendleft(reversed(list(rows)))
        return []
