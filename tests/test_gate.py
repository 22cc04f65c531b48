"""The gate passes a sound worker, and catches each planted fault at the right check."""

import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import FAST, PROJECT, load_reply, run_cli, tool

from kitten_speech.engines.kitten2.checkpoint import Checkpoint
from kitten_speech.engines.kitten2.lm import graphs
from kitten_speech.errors import LoadError
from kitten_speech.job import Job
from kitten_speech.options import Options
from kitten_speech.qualify import baseline, evidence
from kitten_speech.qualify.checks import first_failure, identical
from kitten_speech.qualify.gate import compare, gate
from kitten_speech.qualify.plan import Plan
from kitten_speech.text.passage import Passage


def plan_for(standin, out, **options):
    fixtures = {"F": {"input": "Hi there.", "voice": "Bruno", "seed": 1}}
    return Plan(standin, out, Options.parse(tool(standin, **options)["options"]), out / "baselines", fixtures=fixtures)


@pytest.fixture(scope="module")
def reference(standin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    evidence.record_reference(plan_for(standin, folder, **FAST), folder)
    return folder


@pytest.fixture(scope="module")
def sound(standin, reference, tmp_path_factory):
    plan = plan_for(standin, tmp_path_factory.mktemp("gate"), **FAST)
    return plan, *evidence.gather(plan, reference)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("none", None),
        ("weight", "op: prefill logits, chunk 0"),
        ("seed", "chained: tokens, chunk 0"),
        ("truncation", "full: PCM"),
        ("voice", "op: prompt ids, chunk 0"),
        ("warm", "full: warm repeat"),
    ],
)
def test_a_planted_fault_is_caught_at_its_check(standin, reference, tmp_path, fault, check):
    python = (sys.executable, str(PROJECT / "tests/faulty.py"), fault)
    failure = first_failure(gate(dataclasses.replace(plan_for(standin, tmp_path), python=python), reference))
    assert json.loads((tmp_path / "report.json").read_bytes())["passed"] is (check is None)
    assert failure is None if check is None else str(failure).startswith(f"F {check}: element [")
    assert (tmp_path / "worker/F.wav").is_file()


def test_the_fast_decodes_pass(sound):
    plan, found, _ = sound
    checks = list(compare("F", found["F"], plan.options))
    assert first_failure(checks) is None
    assert {check.level for check in checks} == {
        "op",
        "full",
        "kitten-tts-2-ternary-decode",
        "kitten-tts-2-tuned-audio",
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
        ("probe", "source.0", lambda x: np.nextafter(x, 1), "source signal, chunk 0"),
        ("probe", "joined", lambda x: -x, "another process"),
        ("reference", "joined", lambda x: x[: len(x) // 2], "length"),
    ],
)
def test_each_tolerance_of_the_exceptions_can_fail(sound, part, key, change, check):
    plan, found, _ = sound
    trace = getattr(found["F"], part)
    faulty = dataclasses.replace(found["F"], **{part: trace | {key: change(trace[key])}})
    assert first_failure(list(compare("F", faulty, plan.options))).name == check


def test_a_long_silence_fails(sound):
    plan, found, _ = sound
    loud = np.tile(found["F"].worker.samples, 10)
    worker = dataclasses.replace(found["F"].worker, samples=np.pad(loud, (0, 25000)))
    faulty = dataclasses.replace(found["F"], worker=worker, reference=found["F"].reference | {"joined": loud})
    assert first_failure(list(compare("F", faulty, plan.options))).name == "longest silence"


def test_a_baseline_must_exist_be_of_this_runtime_and_match(sound):
    plan, found, runtime = sound
    made, name = baseline.of(found, runtime), baseline.file_name(plan, runtime)
    plan.baselines.mkdir()

    def verdict(stored):
        if stored:
            (plan.baselines / name).write_text(json.dumps(stored))
        return str(first_failure(list(baseline.compare(made, plan, name))))

    assert "is missing" in verdict(None)
    assert "runtime: ternary-tuned-cpu.json was made with torch 2.0" in verdict(
        made | {"runtime": runtime | {"torch": "2.0"}}
    )
    assert "pcm_sha256" in verdict(made | {"fixtures": {"F": made["fixtures"]["F"] | {"pcm_sha256": "0"}}})
    assert "not a baseline" in verdict([1])
    assert verdict(made) == "None"


def test_identical_means_bits_and_names_the_first_difference():
    assert identical(np.float32([[1, 2], [0, 4]]), np.float32([[1, 2], [-0.0, 5]])) == (
        False,
        "element [1, 0] is 0.0, not -0.0",
    )
    assert identical("abc", "abd") == (False, "element [2] is 'c', not 'd'")
    assert identical([1, 2], [1, 2, 3]) == (False, "element [2]: the shape is [2], not [3]")


def test_graphs_are_refused_without_a_gpu(standin, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    command = [sys.executable, PROJECT / "qualify_graphs.py", standin, tmp_path, "--pins", standin / "pins.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "finds no GPU" in done.stderr) == (1, True)


def test_the_graph_decode_in_the_engine_with_only_the_capture_left_out(standin, eager_engine, monkeypatch):
    options = Options.parse(
        tool(standin, device="auto", lm_decode="graphs", graph_tokens=350, graph_backend="cudagraphs")["options"]
    )
    monkeypatch.setattr(Checkpoint, "device", lambda self: "cpu")
    with pytest.raises(LoadError, match="could not capture"):
        Checkpoint.open(standin, options).load()
    monkeypatch.setattr(graphs, "capture", lambda decoder, backend: None)
    engine = Checkpoint.open(standin, options).load()
    prompt = engine.prompts.prompt(engine.voices.built_in("Bruno", Job()), Passage("Hi there.", ""))

    def tokens(engine, budget):
        torch.manual_seed(1)
        return list(engine.tokens(prompt, "stable", budget, Job()))

    position = int(engine.decoder.position)
    assert tokens(engine, 100) == tokens(eager_engine, 100)  # past graph_tokens, so kittenml's own
    assert int(engine.decoder.position) == position
    assert len(tokens(engine, 50)) == int(engine.decoder.position) - len(prompt.tokens) > 10


@pytest.mark.slow
def test_qualify_sh_makes_a_marker_for_its_own_mode_only(standin, tmp_path):
    flags = ["--device", "cpu", "--pins", standin / "pins.json", "--lm-decode", "ternary", "--audio-decode", "tuned"]
    command = [PROJECT / "qualify.sh", standin, sys.prefix, tmp_path / "out", *flags, "--accept-baseline"]
    subprocess.run([*command, "--threads", "2", "--marker", tmp_path / "m.json"], check=True)
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=tmp_path / "out", check=True)
    marker = json.loads((tmp_path / "m.json").read_bytes())
    assert list(marker["exceptions"]) == ["kitten-tts-2-ternary-decode", "kitten-tts-2-tuned-audio"]
    assert marker["baseline"]["file"] == str(tmp_path / "out/gate/baseline/ternary-tuned-cpu.json")
    assert all(marker["bench"][key] > 0 for key in ("cold_load_s", "warm_rtf", "first_chunk_s", "peak_rss_bytes"))
    for options, admitted in (
        (FAST, True),
        ({}, False),
        ({"lm_decode": "ternary"}, False),
        (FAST | {"stream_policy": "grow"}, False),
    ):
        assert load_reply(tool(standin, **options) | {"qualification": str(tmp_path / "m.json")})["ok"] is admitted


@pytest.mark.slow
def test_the_gpu_check_rehearses_on_a_cpu_without_our_dependencies():
    code = "import runpy, sys; sys.modules.update(kittenml=None, pydantic=None, av=None, xxhash=None)\n"
    code += "sys.argv[1:] = '--device cpu --size tiny'.split()\n"
    code += f"runpy.run_path({str(PROJECT / 'tools/check_graphs.py')!r}, run_name='__main__')"
    assert (
        "uncaptured:" in subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    )


@pytest.mark.slow
def test_the_bench_command_reports_every_stage(standin):
    found = json.loads(run_cli("bench", "--weights", standin, "--rounds", 1, "--json").out)
    assert list(found["stages"]) == ["prompt", "tokens", "flow", "vocoder", "whole"]
    assert all(stage["ours"] > 0 and stage["kittenml"] > 0 for stage in found["stages"].values())
    assert found["tokens"] > 100
