"""The gate passes a sound worker, and catches each planted fault at the right check."""

import dataclasses
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from serving import serving
from support import FAST, FIXTURES, PROJECT, load_reply, opened, tool

from kitten_speech.models.kitten2.codec.commit_plan import FIRST_TOKENS
from kitten_speech.models.kitten2.codec.vocoder_stream import HELD_FRAMES
from kitten_speech.verify.checks import first_failure
from kitten_speech.verify.qualify import baseline, evidence
from kitten_speech.verify.qualify.gate import compare, gate
from kitten_speech.verify.qualify.task import QualifyTask

pytestmark = pytest.mark.slow

FIRST_SEAM = (2 * FIRST_TOKENS - HELD_FRAMES[0]) * 480


def plan_for(standin, out, **options):
    fixtures = {"F": {"input": "Hi there, you.", "voice": "Bruno", "seed": 1}}
    return QualifyTask(opened(standin, **options), out, out / "baselines", fixtures)


@pytest.fixture(scope="module")
def reference(standin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    evidence.record_reference(plan_for(standin, folder, **FAST, stream_policy="grow"), folder)
    return folder


@pytest.fixture(scope="module")
def sound(standin, reference, tmp_path_factory):
    plan = plan_for(standin, tmp_path_factory.mktemp("gate"), **FAST, stream_policy="grow")
    return plan, *evidence.gather(plan, reference)


@pytest.fixture(scope="module")
def eager(standin, reference, tmp_path_factory):
    """A sound run. A fault's test runs the probe or the worker again, and takes the other's output from here."""
    plan = plan_for(standin, tmp_path_factory.mktemp("eager"))
    return plan, *evidence.gather(plan, reference)


def with_a_fault(plan, fault):
    return dataclasses.replace(plan, python=(sys.executable, str(PROJECT / "tests/verify/qualify/faulty.py"), fault))


def test_a_sound_worker_passes(eager, reference, monkeypatch):
    plan, *gathered = eager
    monkeypatch.setattr("kitten_speech.verify.qualify.gate.gather", lambda *arguments: gathered)
    assert first_failure(gate(plan, reference)) is None
    assert json.loads((plan.out / "report.json").read_bytes())["passed"] is True


@pytest.mark.parametrize(("fault", "check"), [("weight", "prefill logits"), ("voice", "prompt ids")])
def test_a_planted_fault_is_caught_at_its_stage(eager, reference, tmp_path, fault, check):
    plan, found, _ = eager
    evidence._probe(with_a_fault(plan, fault), reference, tmp_path)
    faulty = dataclasses.replace(found["F"], probe=evidence._trace(tmp_path, "F"))
    assert str(first_failure(list(compare(plan, "F", faulty)))).startswith(f"F op: {check}, chunk 0: element [")


@pytest.mark.parametrize(
    ("fault", "check"),
    [("seed", "chained: tokens, chunk 0"), ("truncation", "full: PCM"), ("warm", "full: warm repeat")],
)
def test_a_planted_fault_is_caught_in_the_workers_output(
    standin, eager, reference, tmp_path, monkeypatch, fault, check
):
    shutil.copytree(eager[0].out / "stages", tmp_path / "stages")
    monkeypatch.setattr(evidence, "_probe", lambda *arguments: None)
    failure = first_failure(gate(with_a_fault(plan_for(standin, tmp_path), fault), reference))
    assert str(failure).startswith(f"F {check}: element [")
    assert json.loads((tmp_path / "report.json").read_bytes())["passed"] is False
    assert (tmp_path / "worker/F.wav").is_file()


def test_rows_that_mix_in_a_batch_are_caught(standin, reference, tmp_path):
    failure = first_failure(gate(with_a_fault(plan_for(standin, tmp_path, **FAST), "mixed rows"), reference))
    assert str(failure).startswith("F full: among other requests: element [")


def test_the_fast_decodes_pass(sound):
    plan, found, _ = sound
    checks = list(compare(plan, "F", found["F"]))
    assert first_failure(checks) is None
    assert {check.level for check in checks} == {
        "op",
        "full",
        "kitten-tts-2-ternary-decode",
        "kitten-tts-2-tuned-audio",
        "kitten-tts-2-windowed-stream",
    }


@pytest.mark.parametrize(
    ("part", "key", "change", "check"),
    [
        ("probe", "logits.0", lambda x: x + 0.05, "logits, chunk 0"),
        ("probe", "logits.0", lambda x: x * np.nan, "logits, chunk 0"),
        ("probe", "sampler.0", lambda x: np.append(x, [False] * 2), "sampler, chunk 0"),
        ("reference", "strays.0", lambda x: x + 1, "tokens outside the speech rows"),
        ("probe", "mel.0", lambda x: x * 1.004, "mel, chunk 0"),
        ("probe", "vocoded.0", lambda x: x * 1.004, "waveform, chunk 0"),
        ("probe", "pitch.0", lambda x: x * 1.00001, "pitch, chunk 0"),
        ("probe", "source.0", lambda x: x + 1e-5, "source signal, chunk 0"),
        ("probe", "committed.0", lambda x: x * 1.004, "block-causal mel, chunk 0"),
        ("probe", "seamed.0", lambda x: x + 0.5 * (np.arange(len(x)) >= FIRST_SEAM), "seams, chunk 0"),
        ("probe", "seamed.0", lambda x: np.roll(x, 1), "between the seams, chunk 0"),
        ("probe", "cloned_speaker", lambda x: x * 1.002, "speaker embedding"),
        ("probe", "cloned_digits", lambda x: x * 1.002, "clip's tokens before rounding"),
        ("probe", "cloned_prompt_mel", lambda x: x[:-1], "prompt's mel"),
        ("probe", "cloned_x_vector", lambda x: x * np.nan, "x-vector"),
        ("probe", "cloned_tokens", lambda x: np.append(x[:-3], x[-3:] + 1), "clip's tokens"),
        ("probe", "cloned_prompt_tokens", lambda x: x[:-1], "prompt's tokens"),
        ("probe", "voice_x_vector", lambda x: np.nextafter(x, 1), "built-in voice's x_vector"),
        ("probe", "joined", lambda x: -x, "another process"),
        ("reference", "joined", lambda x: x[: len(x) // 2], "length"),
    ],
)
def test_each_tolerance_of_the_exceptions_can_fail(sound, part, key, change, check):
    plan, found, _ = sound
    trace = getattr(found["F"], part)
    faulty = dataclasses.replace(found["F"], **{part: trace | {key: change(trace[key])}})
    assert first_failure(list(compare(plan, "F", faulty))).name == check


def test_a_long_silence_fails(sound):
    plan, found, _ = sound
    loud = np.tile(found["F"].worker.samples, 10)
    worker = dataclasses.replace(found["F"].worker, samples=np.pad(loud, (0, 25000)))
    faulty = dataclasses.replace(found["F"], worker=worker, reference=found["F"].reference | {"joined": loud})
    assert first_failure(list(compare(plan, "F", faulty))).name == "longest silence"


def test_a_baseline_must_exist_be_of_this_runtime_and_match(sound):
    plan, found, runtime = sound
    made, name = baseline.of(found, runtime, plan.model.family.output_version), baseline.file_name(plan, runtime)
    plan.baselines.mkdir()

    def verdict(stored):
        if stored:
            (plan.baselines / name).write_text(json.dumps(stored))
        return str(first_failure(list(baseline.compare(made, plan.baselines / name))))

    assert "is missing" in verdict(None)
    assert "runtime: ternary-tuned-cpu.json was made with torch 2.0" in verdict(
        made | {"runtime": runtime | {"torch": "2.0"}}
    )
    assert "pcm_sha256" in verdict(made | {"fixtures": {"F": made["fixtures"]["F"] | {"pcm_sha256": "0"}}})
    assert "not a baseline" in verdict([1])
    assert verdict(made) == "None"


def test_qualify_sh_makes_a_marker_for_its_own_mode_only(standin, qualification):
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=qualification / "out", check=True)
    marker = json.loads((qualification / "marker.json").read_bytes())
    checks = json.loads((qualification / "out/gate/report.json").read_bytes())["checks"]
    passed = {(check["fixture"], check["name"]) for check in checks if check["passed"]}
    assert {("F5", "another process"), *((name, "among other requests") for name in FIXTURES)} <= passed
    assert list(marker["exceptions"]) == ["kitten-tts-2-ternary-decode", "kitten-tts-2-tuned-audio"]
    assert marker["baseline"]["file"] == str(qualification / "out/gate/baseline/ternary-tuned-cpu.json")
    assert (marker["runtime"]["kittenml"], marker["bits_version"]) == ("0.9.6", 4)
    [against_the_releases] = baseline.compare(marker["baseline"], PROJECT / "tests/release/data/ternary-tuned-cpu.json")
    assert re.search(
        "made with numpy None, .*kittenml 0.9.4, not 0.9.6; .*output version 1, not 4", against_the_releases.detail
    )
    assert all(marker["bench"][key] > 0 for key in ("cold_load_s", "warm_rtf", "first_chunk_s", "peak_rss_bytes"))
    for options, admitted in (
        (FAST, True),
        ({}, False),
        ({"lm_decode": "ternary"}, False),
        (FAST | {"stream_policy": "grow"}, False),
    ):
        assert (
            load_reply(tool(standin, **options) | {"qualification": str(qualification / "marker.json")})["ok"]
            is admitted
        )


def test_a_stray_tokens_failure_gives_its_probability_and_a_remedy(sound):
    plan, found, _ = sound
    reference = found["F"].reference
    assert not reference["stray_chances.0"].any()
    first_two = np.arange(len(reference["strays.0"])) < 2
    strays = {"strays.0": first_two.astype(int), "stray_chances.0": first_two * 0.1}
    failure = first_failure(list(compare(plan, "F", dataclasses.replace(found["F"], reference=reference | strays))))
    assert "is 0.19 over this fixture, and at most 0.1 in a step" in failure.detail
    assert "--lm-decode eager" in failure.detail


def test_the_printed_entry_loads_and_books_what_was_measured(standin, qualification, tmp_path):
    command = [sys.executable, PROJECT / "qualify.py", "entry", qualification / "out", "--config"]
    (tmp_path / "config.json").write_bytes(subprocess.check_output(command, cwd=tmp_path))
    [entry] = json.loads((tmp_path / "config.json").read_bytes())["tools"]
    bench = json.loads((qualification / "out/bench/bench.json").read_bytes())
    assert (entry["weights"], entry["qualification"]) == (str(standin), str(qualification / "marker.json"))
    assert entry["resident_bytes"] >= bench["resident_bytes"] and bench["first_load_s"] > 0
    assert entry["resident_bytes"] + entry["working_bytes"] >= bench["peak_rss_bytes"]
    example = json.loads((PROJECT / "config.example.json").read_bytes())["tools"][-1]
    assert (entry.keys(), entry["id"]) == (example.keys(), example["id"])
    with serving("--config", tmp_path / "config.json") as server:
        assert server.speak().status_code == 200
        assert server.http.get("/v1/models").json()["data"][0]["gate_passed"]
