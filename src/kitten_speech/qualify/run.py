"""qualify.sh's work: four steps, their record, and only then the marker."""

import contextlib
import json
import os
import platform
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil

from kitten_speech.errors import SpeechError
from kitten_speech.files import atomic, sha256

SAMPLE_S = 0.5
TIMED_OUT = 124
MARKER, MANIFEST = "marker.json", "SHA256SUMS"


@dataclass(frozen=True)
class Step:
    name: str
    command: Sequence[str]
    limit_s: float


def qualify(out: Path, steps: Sequence[Step], marker: Path | None, fixtures: Sequence[str]) -> bool:
    """The steps leave gate/report.json and bench/bench.json in `out`. A marker needs a report of all `fixtures`."""
    _prepare(out, marker)
    codes: dict[str, int | None] = dict.fromkeys(step.name for step in steps)
    with _sampling_memory(out / "memory.log"):
        for number, step in enumerate(steps, 1):
            print(f"== Step {number} of {len(steps)}: {step.name}", file=sys.stderr, flush=True)
            codes[step.name] = _run(step, out / f"{step.name}.log")
            if codes[step.name]:
                break
    content = _marker(out, fixtures) if all(code == 0 for code in codes.values()) else None
    _write(out / "status.json", json.dumps({"format": 1, "steps": codes, "qualified": bool(content)}, indent=1))
    write_manifest(out)
    if content:
        _publish(out, marker, json.dumps(content, indent=1), codes)
    print(*(f"{name}: {_outcome(code)}" for name, code in codes.items()), sep="\n", file=sys.stderr)
    return bool(content)


def _outcome(code: int | None) -> str:
    return {0: "passed", None: "not run", TIMED_OUT: "FAILED: ran out of time"}.get(code, f"FAILED with status {code}")


def _prepare(out: Path, marker: Path | None) -> None:
    """An earlier run's evidence is moved aside. Its marker stays until this run has earned a new one."""
    out.mkdir(parents=True, exist_ok=True)
    old = [path for path in out.iterdir() if not path.name.startswith("earlier-") and not _is_marker(path, marker)]
    if old and not (out / "memory.log").exists():
        raise SpeechError(f"{out} holds other files. Name a new folder for the evidence.")
    if marker:
        marker.parent.mkdir(parents=True, exist_ok=True)
        if marker.is_dir() or not os.access(marker.parent, os.W_OK):
            raise SpeechError(f"cannot write the marker {marker}. Name a file in a writable folder.")
    aside = out / f"earlier-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    for path in old:
        aside.mkdir(exist_ok=True)
        path.rename(aside / path.name)


def _is_marker(path: Path, marker: Path | None) -> bool:
    return path.name == MARKER or (marker is not None and marker.resolve().is_relative_to(path.resolve()))


def _run(step: Step, log: Path) -> int:
    with (
        log.open("wb", buffering=0) as file,
        subprocess.Popen(step.command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, process_group=0) as process,
    ):

        def copy() -> None:
            assert process.stdout is not None
            for line in process.stdout:
                file.write(line)
                print(line.decode(errors="replace"), end="", file=sys.stderr, flush=True)

        copier = threading.Thread(target=copy, daemon=True)
        copier.start()
        try:
            return process.wait(step.limit_s)
        except subprocess.TimeoutExpired:
            return TIMED_OUT
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # a worker in a group of its own follows its parent
            copier.join()


@contextlib.contextmanager
def _sampling_memory(path: Path) -> Iterator[None]:
    stop, start = threading.Event(), time.monotonic()

    def sample() -> None:
        while True:
            rss = 0
            for child in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    rss += child.memory_info().rss
            print(f"{time.monotonic() - start:.1f} {rss} {psutil.virtual_memory().available}", file=log, flush=True)
            if stop.wait(SAMPLE_S):
                return

    with path.open("w") as log:
        print("seconds rss_bytes available_bytes", file=log)
        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            yield
        finally:
            stop.set()
            sampler.join()


def _marker(out: Path, fixtures: Sequence[str]) -> dict[str, Any] | None:
    report, bench = (json.loads((out / name).read_bytes()) for name in ("gate/report.json", "bench/bench.json"))
    if not report["passed"] or bench["missing"] or report["fixtures"] != list(fixtures):
        return None
    return {
        "format": 1,
        "qualified": True,
        "scope": report["scope"],
        "host": platform.node(),
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        **{key: report[key] for key in ("standin", "runtime", "exceptions", "baseline")},
        "bench": bench,
    }


def _publish(out: Path, marker: Path | None, content: str, codes: dict[str, int | None]) -> None:
    """The daemon's copy goes last, so nothing can fail after it."""
    own = out / MARKER
    previous = own.read_text() if own.exists() else None
    try:
        _write(own, content)
        write_manifest(out)
        if marker:
            _write(marker, content)
    except BaseException:
        if previous is None:
            own.unlink(missing_ok=True)
        else:
            _write(own, previous)
        _write(out / "status.json", json.dumps({"format": 1, "steps": codes, "qualified": False}, indent=1))
        raise


def write_manifest(out: Path) -> None:
    names = sorted(path.relative_to(out) for path in out.rglob("*") if path.is_file())
    names = [name for name in names if str(name) != MANIFEST and not str(name).startswith("earlier-")]
    _write(out / MANIFEST, "".join(f"{sha256(out / name)}  {name}\n" for name in names))


def _write(path: Path, text: str) -> None:
    with atomic(path) as scratch, scratch.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
