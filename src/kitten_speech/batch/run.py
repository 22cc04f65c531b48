"""Decides which rows need speaking, has them spoken, and keeps the results file."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from kitten_speech.batch.manifest import Row
from kitten_speech.batch.pool import on_pool
from kitten_speech.batch.render import Renderer, Result, Settings
from kitten_speech.errors import RequestError, SpeechError
from kitten_speech.files import atomic, sha256
from kitten_speech.job import Watcher

FORMAT = 1
RESULTS = "results.jsonl"


def run_batch(
    rows: Sequence[Row],
    source: Path,
    out: Path,
    settings: Settings,
    workers: int | None,
    ray: str | None,
    watcher: Watcher,
) -> Counter[str]:
    out.mkdir(parents=True, exist_ok=True)
    if source.resolve() == (out / RESULTS).resolve():
        raise RequestError(f"{source} is where the results go. Rename the manifest, or name another folder.")
    for row in rows:
        if not (out / row.id).parent.resolve().is_relative_to(out.resolve()):
            raise RequestError(f"the id {row.id} leads out of {out}, through a link.")
    try:
        with FileLock(out / ".batch.lock", timeout=0):
            return _run(rows, out, settings, workers, ray, watcher)
    except Timeout:
        raise SpeechError(f"another batch is writing to {out}. Wait for it, or name another folder.") from None


def _run(
    rows: Sequence[Row], out: Path, settings: Settings, workers: int | None, ray: str | None, watcher: Watcher
) -> Counter[str]:
    for folder in {(out / row.id).parent for row in rows}:
        for scratch in folder.glob(".*.tmp"):  # what a killed run was writing
            if re.fullmatch(r"\.[0-9a-f]{12}\.tmp", scratch.name):
                scratch.unlink()
    results = _read_results(out / RESULTS)
    _write_results(out / RESULTS, results)
    todo = [row for row in rows if not _up_to_date(results.get(row.id, {}), settings.key(row), out)]
    tally, progress = Counter(kept=len(rows) - len(todo)), _Progress(todo, watcher)
    with (out / RESULTS).open("a") as journal:  # a line a row, so that a kill loses only the row under way
        for row, result in _outcomes(todo, out, settings, workers, ray, progress):
            results[row.id] = {"format": FORMAT, "id": row.id, "seed": row.request.seed, "error": None, **result}
            results[row.id]["key"] = settings.key(row)
            print(json.dumps(results[row.id]), file=journal, flush=True)
            tally["failed" if "error" in result else "spoken"] += 1
            if "error" in result or result["finish_reason"] == "length":
                watcher.note(f"{row.id}: {result.get('error', 'a token budget cut the speech short.')}")
            progress.finished(row)
    _write_results(out / RESULTS, {row.id: results[row.id] for row in rows} | results)
    return tally


def _read_results(path: Path) -> dict[str, Result]:
    """The last line about a row counts. A kill may have left half a line at the end."""
    results = {}
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            result = json.loads(line)
            if result["format"] != FORMAT:
                raise LookupError
            results[result["id"]] = result
        except (ValueError, LookupError, TypeError) as error:
            if line.strip() and (line.endswith(b"\n") or not isinstance(error, ValueError)):
                raise SpeechError(
                    f"line {number} of {path} is not a result of format {FORMAT}. Move the file."
                ) from None
    return results


def _write_results(path: Path, results: dict[str, Result]) -> None:
    with atomic(path) as scratch:
        scratch.write_text("".join(json.dumps(result) + "\n" for result in results.values()))


def _up_to_date(result: Result, key: str, out: Path) -> bool:
    files = result.get("files", {}) if result.get("key") == key else {}
    return bool(files) and all(
        (out / name).is_file() and sha256(out / name) == hashed for name, hashed in files.items()
    )


class _Progress:
    """By characters, so that the estimate holds when the rows differ in length."""

    def __init__(self, rows: Sequence[Row], watcher: Watcher) -> None:
        self._done, self._total, self._watcher = 0, sum(len(row.request.input) for row in rows), watcher

    def within(self, row: Row, done: int, total: int) -> None:
        self._watcher.progress(self._done + len(row.request.input) * done // max(total, 1), self._total)

    def finished(self, row: Row) -> None:
        self._done += len(row.request.input)
        self._watcher.progress(self._done, self._total)


def _outcomes(
    rows: Sequence[Row], out: Path, settings: Settings, workers: int | None, ray: str | None, progress: _Progress
) -> Iterator[tuple[Row, Result]]:
    if ray and rows:
        from kitten_speech.batch.cluster import on_ray

        yield from on_ray(rows, out, settings, workers, ray)
    elif min(workers or 1, len(rows)) > 1:
        yield from on_pool(rows, out, settings, workers or 1)
    else:
        renderer = Renderer(settings)
        for row in rows:
            yield row, renderer.render(row, out, partial(progress.within, row))
