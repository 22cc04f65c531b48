"""Notes and progress, on stderr. Stdout is for results."""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from kitten_speech.core.job import Watcher
from kitten_speech.errors import RequestError, SpeechError

if TYPE_CHECKING:
    from rich.progress import Progress

    from kitten_speech.text.omission import Omission


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_omissions(omissions: "Iterable[Omission]") -> None:
    """Print each text that is left out on a line, after the reason. One that repeats is counted."""
    counts = Counter((each.reason, _on_one_line(each.text)) for each in omissions if each.text.strip())
    if not counts:
        print("Nothing is left out.")
        return
    width = max(len(reason) for reason, _ in counts)
    print(f"{'WHY':{width}}  TIMES  LEFT OUT")
    for (reason, text), count in counts.items():
        print(f"{reason:{width}}  {count:5}  {text}")


def _on_one_line(text: str) -> str:
    """Escape what a terminal would obey or not show."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in " ".join(text.split()))


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Print an error and exit: with status 2 for a bad request, as for a bad flag, and 1 for any other failure."""
    try:
        yield
    except SpeechError as error:
        note(f"Error: {error}")
        sys.exit(2 if isinstance(error, RequestError) else 1)
    except OSError as error:
        note(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}.")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


class Display(Watcher):
    """One line for the step under way. In a log, which cannot be redrawn, it prints each tenth and the time left."""

    def __init__(self, bar: "Progress") -> None:
        self._bar = bar
        self._task = bar.add_task("", total=None, visible=False)
        self._step = ""
        self._tenth = 0
        self._first_report: tuple[float, int] | None = None  # its time, and what was done by then

    def step(self, name: str) -> None:
        self._step = name
        self._tenth = 0
        self._first_report = None
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(name, total=None)

    def note(self, message: str) -> None:
        note(message)

    def warn(self, message: str) -> None:
        note(message)

    def progress(self, done: int, total: int) -> None:
        self._bar.update(self._task, completed=done, total=total or None)
        if self._first_report is None:
            self._first_report = time.monotonic(), done
        started, done_at_first = self._first_report
        if self._bar.disable and 0 < done < total and 10 * done // total > self._tenth:
            self._tenth = 10 * done // total
            line = f"{self._step}: {100 * done // total}%"
            if done > done_at_first:
                line += f", {clock((time.monotonic() - started) * (total - done) / (done - done_at_first))} left"
            note(line)


@contextmanager
def display() -> Iterator[Display]:
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    console = Console(stderr=True)
    is_a_log = not sys.stderr.isatty()
    with Progress(*columns, console=console, transient=True, disable=is_a_log, speed_estimate_period=900) as bar:
        yield Display(bar)
