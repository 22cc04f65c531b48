"""The gate's rule for two sides that draw different numbers, on simulated takes."""

from collections import Counter

import numpy as np
import pytest

from kitten_speech.verify.checks import Check, first_failure
from kitten_speech.verify.takes import Timing, judge_in_rounds, judge_timing

pytestmark = pytest.mark.unit

SECONDS = {"F1": 4.5, "F2": 6.5, "F3": 4, "F4": 3.5, "F5": 35}
SPREAD = 0.15  # the standard deviation of a take's length, as a share of its mean
STUMBLES = 0.05  # the share of either side's takes that have a long silence
RUNS = 1000


def run_gate(rng, *, length=None, silence_s=0.0, spread=SPREAD, stumbles=STUMBLES):
    """Return the first failure, and each fixture's number of takes. `length` has the factors of a faulty decode."""
    counts = Counter()

    def timing(seconds, extra_silence_s):
        pause_s = 2 if rng.random() < stumbles else 0.4
        return Timing(seconds * rng.normal(1, spread), pause_s * rng.normal(1, spread) + extra_silence_s)

    def take(fixture):
        counts[fixture] += 1
        return timing(SECONDS[fixture] * (length or {}).get(fixture, 1), silence_s), timing(SECONDS[fixture], 0)

    def record(fixtures, numbers):
        return {fixture: [take(fixture) for _ in numbers] for fixture in fixtures}

    def judge(fixture, takes):
        return [Check(fixture, "", *verdict) for verdict in judge_timing(*zip(*takes, strict=True))]

    return first_failure(judge_in_rounds({fixture: take(fixture) for fixture in SECONDS}, record, judge)), counts


def share_that_passes(**faults):
    rng = np.random.default_rng(0)
    return sum(run_gate(rng, **faults)[0] is None for _ in range(RUNS)) / RUNS


def test_a_sound_decode_passes_99_times_in_100():
    assert share_that_passes() >= 0.99


@pytest.mark.parametrize("factor", [2 / 3, 3 / 2])
def test_one_that_drops_a_third_of_its_text_or_adds_as_much_never_does(factor):
    assert share_that_passes(length=dict.fromkeys(SECONDS, factor)) == 0


def test_one_that_drops_a_third_of_a_single_fixture_fails_9_times_in_10():
    assert share_that_passes(length={"F5": 2 / 3}) <= 0.1


def test_one_that_falls_silent_for_a_second_more_never_passes():
    assert share_that_passes(silence_s=1) == 0


def test_only_a_fixture_in_doubt_costs_further_takes():
    failure, counts = run_gate(np.random.default_rng(0), length={"F2": 0.9, "F4": 0.8, "F5": 0.7}, spread=0, stumbles=0)
    assert counts == {"F1": 1, "F2": 5, "F3": 1, "F4": 15, "F5": 15}
    assert str(failure) == "F5 : length: 0.70 times the reference's (medians of 15 takes)"
