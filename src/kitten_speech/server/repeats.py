"""Keeps clients from filling the log."""

import logging

QUIET_S = 60


class RepeatFilter(logging.Filter):
    """Lets each line of code log once a minute, for each type of exception."""

    def __init__(self) -> None:
        super().__init__()
        self._last_logged: dict[object, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        source = (record.pathname, record.lineno, record.exc_info and record.exc_info[0])
        if 0 <= record.created - self._last_logged.get(source, 0) < QUIET_S:
            return False
        self._last_logged[source] = record.created
        return True
