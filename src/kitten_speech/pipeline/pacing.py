"""Works out how long a stream's first audio must wait, so that a player then never runs dry.

Only the time of the handing over depends on the machine's speed. The samples do not.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from time import monotonic

from kitten_speech.core.job import Job
from kitten_speech.engine.base import Audio, Event, Run
from kitten_speech.pipeline.ahead import Hold
from kitten_speech.text.chunk import splitting
from kitten_speech.text.passage import Passage, Pause

SLOWEST_RTF = 0.8  # a slower machine waits no longer than one with this real-time factor
MARGIN = 1.25  # on the time that a piece is expected to take
CHARS_PER_S = 15  # until the voice's own pace is known
PRIOR_CHARS = 20  # how much of the voice's speech that guess counts for
FIRST_WINDOW_S = 0.25  # of a run that comes in windows. Each later one is taken to be twice as long
LONGEST_RUN_S = 30
HORIZON_S = 120


@dataclass
class _Ratio:
    amount: float = 0
    per: float = 0

    def add(self, amount: float, per: float) -> None:
        self.amount += amount
        self.per += per

    @property
    def value(self) -> float:
        return self.amount / self.per if self.per else 0


class Forecast:
    """Learns from the first runs of a stream how long the later ones will take. All times are in seconds.

    A run costs some time before it gives any audio, and some more for each of its windows. Both grow with its length.
    """

    def __init__(self, speed: float, tempo: float, *, whole_chunks: bool) -> None:
        """`tempo` is the part of `speed` that a filter gives. With `whole_chunks`, no audio leaves before its chunk."""
        self._tempo = tempo
        self._whole_chunks = whole_chunks
        self._pace = _Ratio(PRIOR_CHARS / CHARS_PER_S / speed, PRIOR_CHARS)  # audio for a character
        self._start_cost = _Ratio()  # work for a second of audio, before a run's first window
        self._window_cost = _Ratio()
        self._later_runs: Iterable[str] = ()
        self._trimmed = 0.0  # audio that a run makes and throws away
        self._left = 0.0  # audio of the run under way
        self._window = 0.0  # the last one

    def add_run(self, run: Run, took: float) -> None:
        self._left, self._trimmed = run.seconds / self._tempo, run.trimmed_s / self._tempo
        self._later_runs = run.later
        self._pace.add(self._left, splitting.length(run.text))
        self._start_cost.add(took, self._left + self._trimmed)

    def add_audio(self, seconds: float, took: float) -> None:
        self._window = min(seconds / self._tempo, self._left)
        self._left -= self._window
        self._window_cost.add(took, self._window)

    def wait(self, ready: float, later: Iterable[Passage | Pause]) -> float:
        """Return how long from now the `ready` seconds of audio must wait. `later` is read only as far as needed."""
        start_cost = min(self._start_cost.value, SLOWEST_RTF)
        window_cost = min(self._window_cost.value, SLOWEST_RTF - start_cost)
        first_window = math.inf if self._whole_chunks else FIRST_WINDOW_S
        wait = max(MARGIN * _stall(self._left, max(2 * self._window, first_window), window_cost) - ready, 0)
        lead = ready + self._left * (1 - window_cost)  # by which the audio is ahead of the player, if it starts now
        seen = 0.0
        runs = itertools.chain(self._later_runs, self._runs(later))
        while lead + wait < MARGIN * (start_cost + window_cost) * LONGEST_RUN_S and seen < HORIZON_S:
            run = next(runs, None)
            if run is None:
                break
            if isinstance(run, Pause):
                lead += run.seconds
                continue
            seconds = splitting.length(run) * self._pace.value
            start = start_cost * (seconds + self._trimmed)
            wait = max(wait, MARGIN * (start + _stall(seconds, first_window, window_cost)) - lead)
            lead += seconds * (1 - window_cost) - start
            seen += seconds
        return wait

    def _runs(self, items: Iterable[Passage | Pause]) -> Iterator[str | Pause]:
        for item in items:
            if isinstance(item, Pause):
                yield item
            else:
                yield from [item.text] if self._whole_chunks else splitting.sentences(item.text)


class Pacer:
    """Times a stream's events, and says with each early piece until when the first is held. It needs a forecast."""

    def __init__(self, forecast: Forecast | None, job: Job, rate: int) -> None:
        self._forecast = forecast  # None once the stream has started
        self._job = job
        self._rate = rate
        self._until = math.inf

    def timed(self, next_event: Callable[[], Event]) -> Event:
        start = self._clock()
        event = next_event()
        took = max(self._clock() - start, 0)
        if self._forecast and isinstance(event, Run):
            self._forecast.add_run(event, took)
        elif self._forecast and isinstance(event, Audio):
            self._forecast.add_audio(len(event.samples) / self._rate, took)
        return event

    def hold(self, ready: int, later: Iterable[Passage | Pause]) -> Iterator[Hold]:
        """Yield the new end of the wait, now that `ready` samples are made, unless the stream has started."""
        if monotonic() >= self._until:
            self._forecast = None
        if self._forecast:
            self._until = monotonic() + self._forecast.wait(ready / self._rate, later)
            yield Hold(self._until)

    def _clock(self) -> float:
        """Stand still while a voice is loaded, which tells nothing about the later runs."""
        return monotonic() - self._job.timings.get("voice", 0)


def _stall(seconds: float, window: float, cost: float) -> float:
    """Return by how much the work on windows that double gets ahead of their audio, at the worst."""
    done = worst = 0.0
    while done < seconds:
        end = min(done + window, seconds)
        worst = max(worst, cost * end - done)
        done, window = end, 2 * window
    return worst
