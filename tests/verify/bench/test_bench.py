"""kitten-speech bench"""

import json

import pytest
from support import FAST, SHORT, THREADS, run_cli

from kitten_speech.core.job import Watcher
from kitten_speech.models.resolve import configure
from kitten_speech.verify.bench.batching import compare_batching


@pytest.mark.thorough
def test_the_bench_command_reports_every_stage(standin):
    found = json.loads(run_cli("bench", "--weights", standin, "--rounds", 1, "--json").out)
    assert list(found["stages"]) == ["prompt", "tokens", "flow", "vocoder", "whole"]
    assert all(stage["ours"] > 0 and stage["kittenml"] > 0 for stage in found["stages"].values())
    assert all(found["stages"][name]["share"] > 0 for name in ("prompt", "tokens", "flow", "vocoder"))
    assert found["tokens"] > 100


@pytest.mark.thorough
def test_the_batching_bench_reports_every_case(standin):
    model = configure(standin, {**FAST, "threads": THREADS})
    found = compare_batching(model, SHORT, 1, Watcher(), characters=30)
    assert list(found["cases"]) == ["30 characters", "1 at once", "4 at once", "8 at once"]
    assert all(case["same_bits"] and case["off_s"] > 0 and case["on_s"] > 0 for case in found["cases"].values())
    assert found["cases"]["8 at once"]["audio_s"] > 5 * found["cases"]["1 at once"]["audio_s"]
    assert min(found["peak_rss_bytes"].values()) > 1e8
    assert found["behind_long_text"] > 0


@pytest.mark.thorough
def test_first_audio_is_timed_for_each_policy_with_one_client_and_four(small_models):
    done = run_cli("bench", "--first-audio", "--model", "piper", "--weights", small_models, "--rounds", 1, "--json")
    cases = json.loads(done.out)["cases"]
    assert {(case["policy"], case["clients"]) for case in cases} == {(p, n) for p in ("off", "grow") for n in (1, 4)}
    assert all(0 < case["first_audio_s"] <= case["whole_s"] for case in cases)
