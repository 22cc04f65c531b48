"""Compares the worker with the reference and with itself, and writes report.json."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import soundfile

from kitten_speech.verify.base import Evidence
from kitten_speech.verify.checks import Check, first_failure, identical
from kitten_speech.verify.qualify import asr, baseline
from kitten_speech.verify.qualify.evidence import gather, record_reference, record_retakes
from kitten_speech.verify.qualify.task import QualifyTask
from kitten_speech.verify.takes import Clips, Timing, judge_in_rounds, judge_timing
from kitten_speech.worker.marker import Scope

FORMAT = 1


def gate(task: QualifyTask, reference: Path | None = None) -> list[Check]:
    """Run all checks, write report.json, and return the checks.

    `reference` is a folder that `record_reference` has already filled for the same weights, device and threads.
    """
    options, pins = task.model.options, task.model.pins
    (task.out / "report.json").unlink(missing_ok=True)
    if reference is None:
        reference = task.out / "reference"
        record_reference(task, reference)
    evidence, runtime = gather(task, reference)

    found = [check for name, each in evidence.items() for check in compare(task, name, each)]
    found += task.gate.compare_all(evidence, options)
    take_counts = dict.fromkeys(evidence, 1)
    whole = {name: (reference / f"{name}.wav", each.worker.path) for name, each in evidence.items()}
    streamed = {name: (each.worker.path, each.streamed.path) for name, each in evidence.items() if each.streamed}
    # Further takes are costly, and could not save a gate that has failed.
    if (exception_name := task.gate.sampling_exception(options)) and not first_failure(found):
        found += _compare_timing(task, whole, exception_name, take_counts)
    if (exception_name := task.gate.stream_exception(options)) and not first_failure(found):
        record = partial(record_retakes, task, ("worker", "streamed"))
        found += judge_in_rounds(streamed, record, _listener(task, exception_name))
    if exception_name := task.gate.heard_exception(options):  # both sides have the same noise, so one take will do
        listen = _listener(task, exception_name)
        found += [check for name, clips in whole.items() for check in listen(name, [clips])]
    baseline_used = _check_baseline(task, evidence, runtime, found)

    exceptions = task.gate.exceptions(options)
    for name, exception in exceptions.items():
        exception["evidence"] = [str(check) for check in found if check.level == name]
    report = {
        "format": FORMAT,
        "passed": first_failure(found) is None,
        "scope": Scope.of(options, options.device, pins).model_dump(),
        "standin": pins.standin,
        "fixtures": list(task.fixtures),
        "takes": take_counts,
        "bits_version": task.model.family.output_version,
        "runtime": runtime,
        "exceptions": exceptions,
        "baseline": baseline_used,
        "checks": [asdict(check) for check in found],
    }
    (task.out / "report.json").write_text(json.dumps(report, indent=1))
    return found


def compare(task: QualifyTask, fixture: str, evidence: Evidence) -> Iterator[Check]:
    """Run the family's checks against the reference, and then check that a seed's bits never vary."""
    yield from task.gate.compare(fixture, evidence, task.model.options)
    repeats = {
        "warm repeat": evidence.warm.samples if evidence.warm else None,
        "another process": evidence.probe.get("joined"),
        "among other requests": evidence.batched.samples if evidence.batched else None,
    }
    for name, samples in repeats.items():
        if samples is not None:
            yield Check(fixture, "full", name, *identical(samples, evidence.worker.samples))


def _check_baseline(
    task: QualifyTask, evidence: Mapping[str, Evidence], runtime: Mapping[str, Any], found: list[Check]
) -> dict[str, Any] | None:
    """Add the baseline's checks to `found`, or write a new baseline. Returns what the report says of it."""
    name = baseline.file_name(task, runtime)
    if name is None:
        return None
    made = baseline.of(evidence, runtime, task.model.family.output_version)
    path = task.baselines / name
    if not task.accept_baseline:
        found += baseline.compare(made, path)
    elif first_failure(found) is None:
        path = task.out / "baseline" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(made, indent=1) + "\n")
        found.append(Check("all", "baseline", "accepted", None, f"copy {path} into {task.baselines}"))
    return {"file": str(path), "accepted_by_this_run": task.accept_baseline, **made}


def _compare_timing(
    task: QualifyTask, first_takes: Mapping[str, Clips], exception: str, take_counts: dict[str, int]
) -> list[Check]:
    """Compare lengths and silences with the reference's, and note in `take_counts` how many takes that needed."""

    def judge(fixture: str, takes: Sequence[Clips]) -> list[Check]:
        take_counts[fixture] = len(takes)
        theirs = [Timing.of(*soundfile.read(clip, dtype="float32")) for clip, _ in takes]
        ours = [Timing.of(*soundfile.read(clip, dtype="float32")) for _, clip in takes]
        return [Check(fixture, exception, *verdict) for verdict in judge_timing(ours, theirs)]

    return judge_in_rounds(first_takes, partial(record_retakes, task, ("reference", "worker")), judge)


def _listener(task: QualifyTask, exception: str) -> Callable[[str, Sequence[Clips]], list[Check]]:
    """Return a function that has a recognizer compare the two sides of a fixture's takes."""
    recognize, capabilities = cache(asr.recognizer(task.asr_url, task.asr_model)), task.model.capabilities

    def listen(name: str, takes: Sequence[Clips]) -> list[Check]:
        fixture = task.fixtures[name]
        no_words = "noise" if task.model.pins.standin else None
        if "voice" not in fixture and capabilities.voices[capabilities.default_voice] != "en":
            no_words = "the voice does not speak the fixture's language"
        found = []
        for label, passed, detail in asr.compare(recognize, fixture, capabilities.voices, takes):
            if no_words and "words" in label:
                found.append(Check(name, exception, label, None, f"{detail} ({no_words})"))
            else:
                found.append(Check(name, exception, label, passed, detail))
        return found

    return listen
