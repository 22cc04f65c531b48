"""qualify.sh's work: it runs the steps, records how they went, and only then writes the marker."""

import contextlib
import json
import os
import platform
import signal
import subprocess
import sys
import textwrap
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from kitten_speech.errors import SpeechError
from kitten_speech.system.files import atomic, sha256
from kitten_speech.verify.qualify import memory
from kitten_speech.verify.qualify.failures import ending, last_error

FORMAT = 1  # of the status and of the marker
SAMPLE_S = 0.5
TIMED_OUT = 124  # the status that timeout(1) gives
MARKER, MANIFEST, STATUS, MEMORY_LOG = "marker.json", "SHA256SUMS", "status.json", "memory.log"
GATE_REPORT, BENCH_REPORT = "gate/report.json", "bench/bench.json"
EARLIER = "earlier-"  # starts the name of a folder with an earlier run


@dataclass(frozen=True)
class Step:
    name: str
    command: Sequence[str]
    limit_s: float


def qualify(
    out: Path,
    steps: Sequence[Step],
    marker: Path | None,
    fixtures: Sequence[str],
    tool: Mapping[str, Any],
) -> bool:
    """Run `steps`, which must leave the gate's and the bench's reports in `out`. Returns whether the tool qualified.

    `marker` is where the daemon looks, and is written only if the gate's report covers all `fixtures`.
    `tool` has the paths and options under test, which the status keeps for `qualify.py entry`.
    """
    _prepare_folders(out, marker)
    with _logging_memory(out / MEMORY_LOG):
        exit_codes, failure = _run_until_failure(steps, out)
    if failure is None:
        failure = _fault_in_reports(out, fixtures)

    status = {"format": FORMAT, "steps": exit_codes, "qualified": failure is None, "failure": failure, "tool": tool}
    _write_json(out / STATUS, status)
    write_manifest(out)
    if failure is None:
        try:
            _publish_marker(out, marker)
        except BaseException as error:
            failure = f"The marker could not be written: {error!r}"
            _write_json(out / STATUS, status | {"qualified": False, "failure": failure})
            raise
    _print_summary(exit_codes, failure)
    return failure is None


def _prepare_folders(out: Path, marker: Path | None) -> None:
    """Move an earlier run's evidence aside. Its marker stays until this run has earned a new one."""
    out.mkdir(parents=True, exist_ok=True)
    old_files = [path for path in out.iterdir() if not _outlasts_a_run(path, marker)]
    if old_files and not (out / MEMORY_LOG).exists():
        raise SpeechError(f"{out} holds other files. Name a new folder for the evidence.")
    if marker:
        marker.parent.mkdir(parents=True, exist_ok=True)
        if marker.is_dir() or not os.access(marker.parent, os.W_OK):
            raise SpeechError(f"cannot write the marker {marker}. Name a file in a writable folder.")
    if old_files:
        archive = out / f"{EARLIER}{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        archive.mkdir()
        for path in old_files:
            path.rename(archive / path.name)


def _outlasts_a_run(path: Path, marker: Path | None) -> bool:
    if path.name == MARKER or path.name.startswith(EARLIER):
        return True
    return marker is not None and marker.resolve().is_relative_to(path.resolve())


@contextlib.contextmanager
def _logging_memory(path: Path) -> Iterator[None]:
    start = time.monotonic()
    with path.open("w") as log:

        def write_sample() -> None:
            seconds = time.monotonic() - start
            print(f"{seconds:.1f} {memory.descendants_rss()} {memory.available()}", file=log, flush=True)

        print("seconds rss_bytes available_bytes", file=log)
        with memory.sampling(write_sample, SAMPLE_S):
            yield


def _run_until_failure(steps: Sequence[Step], out: Path) -> tuple[dict[str, int | None], str | None]:
    """Run the steps. Returns each one's exit code, or None if it did not run, and why the last one failed."""
    exit_codes: dict[str, int | None] = {step.name: None for step in steps}
    for number, step in enumerate(steps, 1):
        print(f"== Step {number} of {len(steps)}: {step.name}", file=sys.stderr, flush=True)
        log = out / f"{step.name}.log"
        exit_codes[step.name] = exit_code = _run(step, log)
        if exit_code != 0:
            return exit_codes, _why_it_failed(step, exit_code, log)
    return exit_codes, None


def _run(step: Step, log: Path) -> int:
    """Run a step in a process group of its own, of which nothing is left afterwards."""
    with subprocess.Popen(step.command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, process_group=0) as process:
        copier = threading.Thread(target=_show_and_log, args=(process.stdout, log), daemon=True)
        copier.start()
        try:
            return process.wait(step.limit_s)
        except subprocess.TimeoutExpired:
            return TIMED_OUT
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # a worker has its own group, but ends when its parent does
            copier.join()


def _show_and_log(output: IO[bytes], log: Path) -> None:
    with log.open("wb", buffering=0) as file:
        for line in output:
            file.write(line)
            print(line.decode(errors="replace"), end="", file=sys.stderr, flush=True)


def _why_it_failed(step: Step, exit_code: int, log: Path) -> str:
    how = f"ran out of time after {step.limit_s:g} s" if exit_code == TIMED_OUT else ending(exit_code)
    error = last_error(log.read_text(errors="replace"))
    return f"The step {step.name} {how}. Its output is in {log}.\n{textwrap.indent(error, '  ')}"


def _fault_in_reports(out: Path, fixtures: Sequence[str]) -> str | None:
    """Say why the reports earn no marker, if they do not. The exit codes alone earn none."""
    gate, bench = _read_json(out / GATE_REPORT), _read_json(out / BENCH_REPORT)
    if not gate["passed"]:
        return f"The gate did not pass. See {out / GATE_REPORT}."
    if gate["fixtures"] != list(fixtures):
        return f"The gate ran {', '.join(gate['fixtures'])}, and a marker needs {', '.join(fixtures)}."
    if bench["missing"]:
        return f"The bench could not measure {', '.join(bench['missing'])}."
    return None


def _publish_marker(out: Path, daemons_copy: Path | None) -> None:
    """Write the marker, the daemon's copy last. A failure puts the earlier marker back."""
    gate = _read_json(out / GATE_REPORT)
    marker = {
        "format": FORMAT,
        "qualified": True,
        "scope": gate["scope"],
        "host": platform.node(),
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        **{key: gate[key] for key in ("standin", "bits_version", "runtime", "exceptions", "baseline")},
        "bench": _read_json(out / BENCH_REPORT),
    }
    own_copy = out / MARKER
    earlier_marker = own_copy.read_text() if own_copy.exists() else None
    try:
        _write_json(own_copy, marker)
        write_manifest(out)
        if daemons_copy:
            _write_json(daemons_copy, marker)
    except BaseException:
        if earlier_marker is None:
            own_copy.unlink(missing_ok=True)
        else:
            _write(own_copy, earlier_marker)
        raise


def _print_summary(exit_codes: Mapping[str, int | None], failure: str | None) -> None:
    for name, exit_code in exit_codes.items():
        if exit_code is None:
            outcome = "not run"
        elif exit_code == 0:
            outcome = "passed"
        else:
            outcome = "FAILED"
        print(f"{name}: {outcome}", file=sys.stderr)
    if failure:
        print(failure, file=sys.stderr)


def write_manifest(out: Path) -> None:
    """List this run's files as sha256sum does."""
    _write(out / MANIFEST, "".join(f"{sha256(out / name)}  {name}\n" for name in sorted(_files_of_this_run(out))))


def _files_of_this_run(out: Path) -> Iterable[Path]:
    for path in out.rglob("*"):
        name = path.relative_to(out)
        if path.is_file() and name != Path(MANIFEST) and not name.parts[0].startswith(EARLIER):
            yield name


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    _write(path, json.dumps(content, indent=1))


def _write(path: Path, text: str) -> None:
    """Write whole or not at all, and on the disk before this returns."""
    with atomic(path) as scratch, scratch.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
