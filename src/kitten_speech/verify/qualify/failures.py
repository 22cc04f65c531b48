"""Puts into words why a process failed."""

import re
import signal

MAX_LINES = 9  # an error, and the end of a dead worker's log
# How an error starts: ours, a traceback's last part, the gate's verdict, and pytest's summary.
ERROR_START = re.compile(r"[\w.]*(Error|Exception): |First failure: |(FAILED|ERROR) ")


def ending(status: int) -> str:
    """Say how a process ended, as the rest of a sentence. `status` is as subprocess gives it: negative for a signal."""
    if status == -signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    if status < 0:
        return f"was stopped by signal {-status} ({signal.strsignal(-status)})"
    return f"ended with status {status}"


def last_error(output: str) -> str:
    """Return the last error in a process's output, or else its last line."""
    lines = [line for line in output.splitlines() if line.strip()]
    if not lines:
        return "It printed nothing."
    starts = [number for number, line in enumerate(lines) if ERROR_START.match(line)]
    if not starts:
        return f"Its last line was: {lines[-1]}"
    start = starts[-1]
    return "\n".join(lines[start : start + MAX_LINES])
