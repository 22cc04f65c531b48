"""Compares the worker with the reference, stage by stage, and writes report.json."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from kitten_speech.engines.load import open_model
from kitten_speech.options import Options
from kitten_speech.qualify import asr, baseline, exceptions
from kitten_speech.qualify.checks import Check, first_failure, identical
from kitten_speech.qualify.evidence import Evidence, gather, record_reference
from kitten_speech.qualify.plan import Plan
from kitten_speech.worker.marker import Scope

FORMAT = 1


def gate(plan: Plan, reference: Path | None = None) -> list[Check]:
    """`reference` is a folder that `record_reference` has filled for the same weights, device and threads."""
    pins = open_model(plan.root, plan.options).pins
    (plan.out / "report.json").unlink(missing_ok=True)
    if reference is None:
        record_reference(plan, reference := plan.out / "reference")
    evidence, runtime = gather(plan, reference)
    found = [check for name, each in evidence.items() for check in compare(name, each, plan.options)]
    if plan.options.lm_decode == "graphs":
        ran = any(key.startswith("logits.") for each in evidence.values() for key in each.probe)
        detail = "" if ran else "no chunk fits graph_tokens. Raise it."
        found.append(Check("all", exceptions.decode_name(plan.options), "the graph was used", ran, detail))
    if plan.options.stream_policy != "off":
        found += _listen(plan, evidence, pins.standin)
    used = None
    if plan.options.lm_decode != "eager" or plan.options.audio_decode != "reference":
        name, made = baseline.file_name(plan, runtime), baseline.of(evidence, runtime)
        used = {"file": str(plan.baselines / name), "accepted_by_this_run": plan.accept_baseline, **made}
        if not plan.accept_baseline:
            found += baseline.compare(made, plan, name)
        elif first_failure(found) is None:
            (plan.out / "baseline").mkdir(exist_ok=True)
            (plan.out / "baseline" / name).write_text(json.dumps(made, indent=1) + "\n")
            used["file"] = str(plan.out / "baseline" / name)
            found.append(Check("all", "baseline", "accepted", None, f"copy {used['file']} into {plan.baselines}"))
    named = exceptions.declared(plan.options)
    for name, exception in named.items():
        exception["evidence"] = [str(check) for check in found if check.level == name]
    report: dict[str, Any] = {
        "format": FORMAT,
        "passed": first_failure(found) is None,
        "scope": Scope.of(plan.options, plan.options.device, pins).model_dump(),
        "standin": pins.standin,
        "fixtures": list(plan.fixtures),
        "runtime": runtime,
        "exceptions": named,
        "baseline": used,
        "checks": [asdict(check) for check in found],
    }
    (plan.out / "report.json").write_text(json.dumps(report, indent=1))
    return found


def compare(fixture: str, evidence: Evidence, options: Options) -> Iterator[Check]:
    """In the order of the stages, so that the first failure is the cause and the rest its effects."""
    theirs, ours, worker = evidence.reference, evidence.probe, evidence.worker
    same_tokens, same_audio = options.lm_decode == "eager", options.audio_decode == "reference"
    chunks = range(len(theirs["chunks"]))

    def same(level: str, name: str, actual: Any, expected: Any) -> Check:
        return Check(fixture, level, name, *identical(actual, expected))

    def stage(key: str, label: str) -> Iterator[Check]:
        for index in (index for index in chunks if f"{key}.{index}" in theirs and len(theirs[f"{key}.{index}"])):
            yield same("op", f"{label}, chunk {index}", ours.get(f"{key}.{index}", ()), theirs[f"{key}.{index}"])

    def under(name: str, verdicts: Iterator[exceptions.Verdict]) -> Iterator[Check]:
        return (Check(fixture, name, label, None if ok is None else bool(ok), detail) for label, ok, detail in verdicts)

    yield same("op", "normalized text", ours["spoken"], theirs["spoken"])
    yield same("op", "chunks", ours["chunks"], theirs["chunks"])
    yield same("op", "chunks of text=clean", ours["clean_chunks"], theirs["chunks"])
    yield from stage("prompt", "prompt ids")
    if same_tokens:
        yield from stage("prefill", "prefill logits")
    else:
        yield from under(exceptions.decode_name(options), exceptions.decode(evidence, options))
    if same_audio:
        yield from stage("mel", "mel")
        yield from stage("wave", "waveform")
    else:
        yield from stage("source", "source signal")
        yield from under(exceptions.TUNED, exceptions.tuned(evidence))

    if same_tokens:
        for index, tokens in zip(chunks, worker.tokens, strict=False):
            yield same("chained", f"tokens, chunk {index}", tokens, theirs[f"codes.{index}"])
        yield same("chained", "sample counts", worker.counts, [len(theirs[f"wave.{index}"]) for index in chunks])
    if same_tokens and same_audio:
        yield same("full", "waveform", worker.samples, theirs["joined"])
    else:
        yield from under(
            exceptions.TUNED if same_tokens else exceptions.decode_name(options), exceptions.shape(evidence)
        )
    # Rounded here and not by the worker's own code, which is under test.
    rounded = np.rint(
        np.clip(theirs["joined"] if same_tokens and same_audio else worker.samples, -1, 1) * np.float32(32767)
    )
    yield same("full", "PCM", worker.pcm, rounded.astype(np.int16))
    if evidence.warm:
        yield same("full", "warm repeat", evidence.warm.samples, worker.samples)
        yield same("full", "another process", ours["joined"], worker.samples)
    if evidence.streamed:
        yield from under(exceptions.STREAM, exceptions.stream(evidence))


def _listen(plan: Plan, evidence: Mapping[str, Evidence], standin: bool) -> Iterator[Check]:
    recognize = asr.recognizer(plan.asr_url, plan.whisper)
    for name, each in evidence.items():
        assert each.streamed is not None
        for label, passed, detail in asr.compare(recognize, plan.fixtures[name], each.worker.path, each.streamed.path):
            noise = standin and "words" in label
            yield Check(name, exceptions.STREAM, label, None if noise else passed, detail + " (noise)" * noise)
