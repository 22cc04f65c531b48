"""A baseline holds the hashes of what a fast decode gave when an operator accepted it. Later runs must match them."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from kitten_speech.verify.base import Evidence
from kitten_speech.verify.checks import Check
from kitten_speech.verify.qualify.task import QualifyTask
from kitten_speech.worker.marker import describe_differences

FORMAT = 1
_REMEDY = "Listen to the WAVs, then run again with --accept-baseline."


def file_name(task: QualifyTask, runtime: Mapping[str, Any]) -> str | None:
    """Name the baseline's file, or return None if the options give the reference's own bits."""
    decodes = task.gate.baseline_name(task.model.options)
    if decodes is None:
        return None
    device = "cpu" if task.model.options.device == "cpu" else re.sub(r"\W+", "-", runtime["device"].lower())
    return f"{decodes}-{device}.json"


def of(evidence: Mapping[str, Evidence], runtime: Mapping[str, Any], output_version: int) -> dict[str, Any]:
    """Return this run's baseline, as it is stored."""
    fixtures = {
        name: {
            "tokens_sha256": hashlib.sha256(json.dumps(each.worker.tokens).encode()).hexdigest(),
            "pcm_sha256": hashlib.sha256(each.worker.pcm.tobytes()).hexdigest(),
        }
        for name, each in evidence.items()
    }
    return {"format": FORMAT, "bits_version": output_version, "runtime": dict(runtime), "fixtures": fixtures}


def compare(made: Mapping[str, Any], path: Path) -> Iterator[Check]:
    """Check this run's baseline against the stored one."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise ValueError(f"format {stored['format']}")
        runtime = _made_with(stored)
        hashes = {fixture: dict(stored["fixtures"].get(fixture, {})) for fixture in made["fixtures"]}
    except FileNotFoundError:
        yield Check("all", "baseline", "file", False, f"{path} is missing. {_REMEDY}")
        return
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        yield Check("all", "baseline", "file", False, f"{path} is not a baseline of format {FORMAT} ({error!r}).")
        return

    differences = describe_differences(runtime, _made_with(made))
    if differences:
        detail = f"{path.name} was made with {'; '.join(differences)}. {_REMEDY}"
        yield Check("all", "baseline", "runtime", False, detail)
        return
    for fixture, ours in made["fixtures"].items():
        for key, value in ours.items():
            theirs = hashes[fixture].get(key)
            yield Check(fixture, "baseline", key, value == theirs, f"{value[:12]}; the baseline has {str(theirs)[:12]}")


def _made_with(baseline: Mapping[str, Any]) -> dict[str, Any]:
    return {**baseline["runtime"], "output version": baseline.get("bits_version", 1)}
