"""Compares the worker with the reference and with itself, and writes report.json."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kitten_speech.verify.base import Evidence
from kitten_speech.verify.checks import Check, first_failure, identical
from kitten_speech.verify.qualify import asr, baseline
from kitten_speech.verify.qualify.evidence import gather, record_reference
from kitten_speech.verify.qualify.plan import Plan
from kitten_speech.worker.marker import Scope

FORMAT = 1


def gate(plan: Plan, reference: Path | None = None) -> list[Check]:
    """Run all checks, write report.json, and return the checks.

    `reference` is a folder that `record_reference` has already filled for the same weights, device and threads.
    """
    options, pins = plan.model.options, plan.model.pins
    (plan.out / "report.json").unlink(missing_ok=True)
    if reference is None:
        reference = plan.out / "reference"
        record_reference(plan, reference)
    evidence, runtime = gather(plan, reference)

    found = [check for name, each in evidence.items() for check in compare(plan, name, each)]
    found += plan.gate.compare_all(evidence, options)
    if stream_exception := plan.gate.stream_exception(options):
        found += _listen(plan, evidence, stream_exception)
    baseline_used = _check_baseline(plan, evidence, runtime, found)

    exceptions = plan.gate.exceptions(options)
    for name, exception in exceptions.items():
        exception["evidence"] = [str(check) for check in found if check.level == name]
    report = {
        "format": FORMAT,
        "passed": first_failure(found) is None,
        "scope": Scope.of(options, options.device, pins).model_dump(),
        "standin": pins.standin,
        "fixtures": list(plan.fixtures),
        "bits_version": plan.model.family.output_version,
        "runtime": runtime,
        "exceptions": exceptions,
        "baseline": baseline_used,
        "checks": [asdict(check) for check in found],
    }
    (plan.out / "report.json").write_text(json.dumps(report, indent=1))
    return found


def compare(plan: Plan, fixture: str, evidence: Evidence) -> Iterator[Check]:
    """The family's checks against the reference, and then that a seed's bits never vary."""
    yield from plan.gate.compare(fixture, evidence, plan.model.options)
    repeats = {
        "warm repeat": evidence.warm.samples if evidence.warm else None,
        "another process": evidence.probe.get("joined"),
        "among other requests": evidence.batched.samples if evidence.batched else None,
    }
    for name, samples in repeats.items():
        if samples is not None:
            yield Check(fixture, "full", name, *identical(samples, evidence.worker.samples))


def _check_baseline(
    plan: Plan, evidence: Mapping[str, Evidence], runtime: Mapping[str, Any], found: list[Check]
) -> dict[str, Any] | None:
    """Add the baseline's checks to `found`, or write a new baseline. Returns what the report says of it."""
    name = baseline.file_name(plan, runtime)
    if name is None:
        return None
    made = baseline.of(evidence, runtime, plan.model.family.output_version)
    path = plan.baselines / name
    if not plan.accept_baseline:
        found += baseline.compare(made, path)
    elif first_failure(found) is None:
        path = plan.out / "baseline" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(made, indent=1) + "\n")
        found.append(Check("all", "baseline", "accepted", None, f"copy {path} into {plan.baselines}"))
    return {"file": str(path), "accepted_by_this_run": plan.accept_baseline, **made}


def _listen(plan: Plan, evidence: Mapping[str, Evidence], exception: str) -> Iterator[Check]:
    """Have a recognizer compare each stream with its whole file. A stand-in has no words to get right."""
    recognize = asr.recognizer(plan.asr_url, plan.asr_model)
    for name, each in evidence.items():
        assert each.streamed is not None
        fixture = plan.fixtures[name]
        voices = plan.model.capabilities.voices
        for label, passed, detail in asr.compare(recognize, fixture, voices, each.worker.path, each.streamed.path):
            if plan.model.pins.standin and "words" in label:
                yield Check(name, exception, label, None, f"{detail} (noise)")
            else:
                yield Check(name, exception, label, passed, detail)
