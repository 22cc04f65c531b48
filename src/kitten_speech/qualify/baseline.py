"""The bits that an exception gave when an operator accepted them."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from kitten_speech.qualify.checks import Check
from kitten_speech.qualify.evidence import Evidence
from kitten_speech.qualify.plan import Plan

FORMAT = 1
_REMEDY = "Listen to the WAVs, then run again with --accept-baseline."


def file_name(plan: Plan, runtime: Mapping[str, Any]) -> str:
    device = "cpu" if plan.options.device == "cpu" else re.sub(r"\W+", "-", runtime["device"].lower())
    return f"{plan.options.lm_decode}{'-tuned' * (plan.options.audio_decode == 'tuned')}-{device}.json"


def of(evidence: Mapping[str, Evidence], runtime: Mapping[str, Any]) -> dict[str, Any]:
    fixtures = {
        name: {
            "tokens_sha256": hashlib.sha256(json.dumps(each.worker.tokens).encode()).hexdigest(),
            "pcm_sha256": hashlib.sha256(each.worker.pcm.tobytes()).hexdigest(),
        }
        for name, each in evidence.items()
    }
    return {"format": FORMAT, "runtime": dict(runtime), "fixtures": fixtures}


def compare(made: Mapping[str, Any], plan: Plan, name: str) -> Iterator[Check]:
    path = plan.baselines / name
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise ValueError(f"format {stored['format']}")
        others = [
            f"{k} {stored['runtime'].get(k)}, not {v}"
            for k, v in made["runtime"].items()
            if stored["runtime"].get(k) != v
        ]
        hashes = {fixture: dict(stored["fixtures"].get(fixture, {})) for fixture in made["fixtures"]}
    except FileNotFoundError:
        yield Check("all", "baseline", "file", False, f"{path} is missing. {_REMEDY}")
        return
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        yield Check("all", "baseline", "file", False, f"{path} is not a baseline of format {FORMAT} ({error!r}).")
        return
    if others:
        yield Check("all", "baseline", "runtime", False, f"{name} was made with {'; '.join(others)}. {_REMEDY}")
        return
    for fixture, ours in made["fixtures"].items():
        for key, value in ours.items():
            theirs = hashes[fixture].get(key)
            yield Check(fixture, "baseline", key, value == theirs, f"{value[:12]}; the baseline has {str(theirs)[:12]}")
