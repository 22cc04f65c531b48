"""A baseline holds the hashes of what a fast decode gave when an operator accepted it. Later runs must match them."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from kitten_speech.checks import Check
from kitten_speech.engines.proofs import Evidence
from kitten_speech.qualify.plan import Plan

FORMAT = 1
FIRST_BITS_VERSION = 1  # of a baseline that names none
_REMEDY = "Listen to the WAVs, then run again with --accept-baseline."
_OLDER = "was made by an older release of kitten-speech, and a fast decode's bits may change between releases"


def file_name(plan: Plan, runtime: Mapping[str, Any]) -> str | None:
    """None if the options give the reference's own bits, and so need no baseline."""
    decodes = plan.gate.baseline_name(plan.model.options)
    if decodes is None:
        return None
    device = "cpu" if plan.model.options.device == "cpu" else re.sub(r"\W+", "-", runtime["device"].lower())
    return f"{decodes}-{device}.json"


def of(evidence: Mapping[str, Evidence], runtime: Mapping[str, Any], bits_version: int) -> dict[str, Any]:
    """This run's baseline, as it is stored."""
    fixtures = {
        name: {
            "tokens_sha256": hashlib.sha256(json.dumps(each.worker.tokens).encode()).hexdigest(),
            "pcm_sha256": hashlib.sha256(each.worker.pcm.tobytes()).hexdigest(),
        }
        for name, each in evidence.items()
    }
    return {"format": FORMAT, "bits_version": bits_version, "runtime": dict(runtime), "fixtures": fixtures}


def compare(made: Mapping[str, Any], path: Path) -> Iterator[Check]:
    """This run's baseline against the stored one. An older release's passes as long as its bits still hold."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise ValueError(f"format {stored['format']}")
        is_older = stored.get("bits_version", FIRST_BITS_VERSION) < made["bits_version"]
        runtime = dict(stored["runtime"])
        hashes = {fixture: dict(stored["fixtures"].get(fixture, {})) for fixture in made["fixtures"]}
    except FileNotFoundError:
        yield Check("all", "baseline", "file", False, f"{path} is missing. {_REMEDY}")
        return
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        yield Check("all", "baseline", "file", False, f"{path} is not a baseline of format {FORMAT} ({error!r}).")
        return

    if is_older and hashes != made["fixtures"]:
        yield Check("all", "baseline", "release", False, f"{path.name} {_OLDER}. {_REMEDY}")
    differences = [
        f"{key} {runtime.get(key)}, not {value}" for key, value in made["runtime"].items() if runtime.get(key) != value
    ]
    if differences:
        detail = f"{path.name} was made with {'; '.join(differences)}. {_REMEDY}"
        yield Check("all", "baseline", "runtime", False, detail)
        return
    for fixture, ours in made["fixtures"].items():
        for key, value in ours.items():
            theirs = hashes[fixture].get(key)
            yield Check(fixture, "baseline", key, value == theirs, f"{value[:12]}; the baseline has {str(theirs)[:12]}")
