"""The command lines of qualify.py, qualify_graphs.py, asr_check.py and qualify.sh."""

import argparse
import json
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kitten_speech.cli.console import note, print_table, reporting_errors
from kitten_speech.errors import LoadError, RequestError

if TYPE_CHECKING:
    from kitten_speech.qualify.checks import Check
    from kitten_speech.qualify.plan import Plan

LIMITS_S = {"tests": 900, "hashes": 900, "gate": 4 * 3600, "bench": 3600}  # the reference is slow on a CPU
OPTIONS = ("lm_decode", "audio_decode", "stream_policy", "graph_backend", "graph_tokens", "device", "threads", "pins")


def _parser() -> argparse.ArgumentParser:
    """argparse, because the four commands share their flags and `run` hands them on."""
    shared = argparse.ArgumentParser(add_help=False)
    add = shared.add_argument
    add("root", type=Path, metavar="ROOT", help="the weights folder")
    add("out", type=Path, metavar="OUT", help="the folder for the evidence")
    add("--lm-decode", choices=["eager", "graphs", "ternary"])
    add("--audio-decode", choices=["reference", "tuned"])
    add("--stream-policy", choices=["off", "grow", "fixed"])
    add("--graph-backend", choices=["inductor", "cudagraphs"])
    add("--graph-tokens", type=int, metavar="N")
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu qualifies the CPU only (default: cuda)")
    add("--threads", type=int, metavar="N")
    add("--pins", metavar="FILE", help="another pins file, such as a stand-in's")
    add("--accept-baseline", action="store_true", help="take this run's bits as the baseline")
    add("--asr-url", metavar="URL", help="a daemon that transcribes, for --stream-policy (default: a local Whisper)")
    add("--asr-model", metavar="NAME")
    parser = argparse.ArgumentParser(prog="qualify.py", description="Qualifies the Kitten TTS 2 worker.")
    commands = parser.add_subparsers(dest="command", required=True)
    gate = commands.add_parser("gate", parents=[shared], help="compare the worker with kittenml")
    gate.add_argument("--fixtures", metavar="F1,F2", help="only these; a marker needs all")
    commands.add_parser("bench", parents=[shared], help="measure load time, speed and memory")
    commands.add_parser("hashes", parents=[shared], help="check the sha256 of every pinned file")
    run = commands.add_parser("run", parents=[shared], help="all steps and the marker: what qualify.sh does")
    run.add_argument("--marker", type=Path, metavar="FILE", help="where the daemon looks; OUT/marker.json is a copy")
    return parser


def main(project: Path, words: Sequence[str]) -> None:
    arguments = _parser().parse_args(words)
    with reporting_errors():
        plan = _plan(project, arguments)
        steps = {"gate": _gate, "bench": _bench, "hashes": _hashes}
        passed = _run(plan, project, arguments) if arguments.command == "run" else steps[arguments.command](plan)
    sys.exit(0 if passed else 1)


def _plan(project: Path, arguments: argparse.Namespace) -> "Plan":
    from kitten_speech.engines.load import open_model
    from kitten_speech.options import Options
    from kitten_speech.qualify.plan import FIXTURES, Plan
    from kitten_speech.request import choose

    given = {name: value for name in OPTIONS if (value := getattr(arguments, name)) is not None}
    if arguments.device == "cuda" and (arguments.lm_decode == "ternary" or arguments.audio_decode == "tuned"):
        raise RequestError("these decodes run on the CPU. Add --device cpu, which qualifies the CPU only.")
    names = [
        choose("fixture", name, FIXTURES) for name in (vars(arguments).get("fixtures") or ",".join(FIXTURES)).split(",")
    ]
    open_model(arguments.root, Options.parse(given)).device()
    import torch

    options = Options.parse({"threads": torch.get_num_threads()} | given)
    asr = arguments.asr_url, arguments.asr_model
    fixtures = {name: FIXTURES[name] for name in names}
    return Plan(
        arguments.root, arguments.out, options, project / "baselines", arguments.accept_baseline, *asr, fixtures
    )


def _gate(plan: "Plan") -> bool:
    from kitten_speech.qualify.gate import gate

    passed = _show(gate(plan))
    note(f"The audio is in {plan.out / 'reference'} and {plan.out / 'worker'}.")
    return passed


def _bench(plan: "Plan") -> bool:
    from kitten_speech.qualify.bench import bench

    found = bench(plan)
    print(json.dumps(found, indent=1))
    return not found["missing"]


def _hashes(plan: "Plan") -> bool:
    from kitten_speech.engines.load import open_model

    pins = open_model(plan.root, plan.options).pins
    present = {
        file.extra for repo in pins.repos for file in repo.files if (plan.root / repo.folder / file.path).exists()
    }
    if problems := pins.problems(plan.root, {extra for extra in present if extra}, "sha256"):
        raise LoadError("; ".join(problems))
    note("Every pinned file has its sha256.")
    return True


def _run(plan: "Plan", project: Path, arguments: argparse.Namespace) -> bool:
    from kitten_speech.qualify.run import MARKER, Step, qualify

    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that the step is stopped too
    given = {name: getattr(arguments, name) for name in (*OPTIONS, "asr_url", "asr_model")}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items() if value is not None]
    flags += ["--accept-baseline"] * plan.accept_baseline
    script, root = [sys.executable, "-I", str(project / "qualify.py")], str(plan.root.absolute())
    commands = {"tests": [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(project / "tests/unit")]}
    commands["tests"] += ["--ignore-glob=*kernel.py"] * (not plan.options.uses_kernel)  # it need not be built
    commands |= {
        name: [*script, name, root, str(plan.out.absolute() / name), *flags] for name in ("hashes", "gate", "bench")
    }
    passed = qualify(
        plan.out, [Step(name, command, LIMITS_S[name]) for name, command in commands.items()], arguments.marker
    )
    note(f"Qualified. The marker is {arguments.marker or plan.out / MARKER}." if passed else "NOT qualified.")
    return passed


def asr_main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="asr_check.py", description="Has a recognizer listen to a gate's audio.")
    parser.add_argument("gate", type=Path, metavar="GATE", help="the gate's folder, with reference/ and worker/")
    parser.add_argument("--url", help="a daemon with /v1/audio/transcriptions (default: a local Whisper)")
    parser.add_argument("--model", metavar="NAME", help="the recognizer (default: the daemon's, or whisper-small)")
    parser.add_argument("--fixtures", type=Path, metavar="FILE", help='other texts: {"NAME": {"input": ...}}')
    arguments = parser.parse_args(words)
    with reporting_errors():
        from kitten_speech.qualify import asr
        from kitten_speech.qualify.checks import Check
        from kitten_speech.qualify.plan import read_fixtures

        folder = arguments.gate / "gate" if (arguments.gate / "gate").is_dir() else arguments.gate
        fixtures = read_fixtures(arguments.fixtures)
        names = [name for name in fixtures if (folder / "reference" / f"{name}.wav").is_file()]
        if not names:
            raise RequestError(f"{folder / 'reference'} has no audio. Name the folder that the gate wrote.")
        recognize, found = asr.recognizer(arguments.url, arguments.model), []
        for name in names:
            clips = (folder / side / f"{name}.wav" for side in ("reference", "worker"))
            found += [Check(name, "asr", *verdict) for verdict in asr.compare(recognize, fixtures[name], *clips)]
    sys.exit(0 if _show(found) else 1)


def _show(found: "list[Check]") -> bool:
    from kitten_speech.qualify.checks import first_failure

    results = {True: "pass", False: "FAIL", None: "info"}
    rows = [(results[check.passed], check.fixture, check.level, check.name, check.detail) for check in found]
    print_table([("RESULT", "FIXTURE", "LEVEL", "CHECK", "DETAIL"), *rows])
    failure = first_failure(found)
    print(f"First failure: {failure}" if failure else "All checks passed.", flush=True)
    return failure is None
