"""Compares two sides that draw different random numbers, by their medians over several seeds.

A take is a fixture spoken with one seed. The reference's are costly, so a fixture gets more only while it is in doubt.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Self, TypeVar

from kitten_speech.audio.wav import Samples
from kitten_speech.verify.checks import LENGTH_RATIO, Check, Verdict, first_failure, longest_silence_s, similar_length

# For each round's number of takes, the lengths that pass. Few takes could be lucky, so they must agree more closely.
LENGTH_RATIOS = {1: (0.97, 1.03), 5: (0.87, 1.15), 15: LENGTH_RATIO}
EXTRA_SILENCE_S, FREE_SILENCE_S = 0.5, 1.0
TOLERANCES = {"length_ratio": LENGTH_RATIO, "extra_silence_s": EXTRA_SILENCE_S, "free_silence_s": FREE_SILENCE_S}

Take = TypeVar("Take")
Clips = tuple[Path, Path]  # one take's two WAV files: the one to compare with, and ours


def take_name(fixture: str, number: int) -> str:
    """Name the files of a further take. The first has the number 0."""
    return f"{fixture}-take-{number + 1}"


def judge_in_rounds(
    first_takes: Mapping[str, Take],
    record: Callable[[Sequence[str], range], Mapping[str, Sequence[Take]]],
    judge: Callable[[str, Sequence[Take]], list[Check]],
) -> list[Check]:
    """Judge each fixture, and again with more takes while it fails. Returns the checks of each one's last round.

    `record` makes the takes with the given numbers, for each of the given fixtures.
    """
    takes = {fixture: [take] for fixture, take in first_takes.items()}
    found = {fixture: judge(fixture, takes[fixture]) for fixture in takes}
    for before, after in pairwise(LENGTH_RATIOS):
        if in_doubt := [fixture for fixture, checks in found.items() if first_failure(checks)]:
            for fixture, further in record(in_doubt, range(before, after)).items():
                takes[fixture] += further
                found[fixture] = judge(fixture, takes[fixture])
    return [check for checks in found.values() for check in checks]


@dataclass(frozen=True)
class Timing:
    """What can be compared of two recordings of one text that do not share their samples."""

    seconds: float
    longest_silence_s: float

    @classmethod
    def of(cls, samples: Samples, rate: int) -> Self:
        return cls(len(samples) / rate, longest_silence_s(samples, rate))


def judge_timing(ours: Sequence[Timing], theirs: Sequence[Timing], *, same_tokens: bool = False) -> Iterator[Verdict]:
    """Compare the two sides' medians. With the same tokens nothing is left to chance, and one take is enough."""
    counted = f" (medians of {len(ours)} takes)" if len(ours) > 1 else ""
    our_length, their_length = (median(take.seconds for take in side) for side in (ours, theirs))
    passed, detail = similar_length(our_length, their_length, LENGTH_RATIO if same_tokens else LENGTH_RATIOS[len(ours)])
    yield "length", passed, detail + counted
    our_silence, their_silence = (median(take.longest_silence_s for take in side) for side in (ours, theirs))
    passed = our_silence <= max(their_silence + EXTRA_SILENCE_S, FREE_SILENCE_S)
    yield "longest silence", passed, f"{our_silence:.2f} s; the reference has {their_silence:.2f} s{counted}"
