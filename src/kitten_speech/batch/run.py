"""Decides which rows need speaking, has them spoken, and keeps the results file."""

import contextlib
import json
import re
import threading
from collections import Counter
from collections.abc import Container, Generator, Sequence
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from kitten_speech.batch.cluster import Cluster
from kitten_speech.batch.manifest import Row
from kitten_speech.batch.pool import on_pool
from kitten_speech.batch.render import Result, in_this_process
from kitten_speech.batch.settings import FULL_BATCH_CHARS, ResumeKeys, Settings, threads_per_worker
from kitten_speech.engines.gpu import choose_device, has_gpu
from kitten_speech.errors import DeviceLost, RequestError, SpeechError
from kitten_speech.files import atomic, sha256
from kitten_speech.job import Watcher
from kitten_speech.local import LocalModel
from kitten_speech.subtitles import Kind

FORMAT = 1
RESULTS = "results.jsonl"
LOCK = ".batch.lock"


class Batch:
    """An output folder, and the settings with which its rows are spoken."""

    def __init__(
        self, out: Path, settings: Settings, keys: ResumeKeys, workers: int | None, cluster: Cluster | None
    ) -> None:
        self._out = out
        self._settings = settings
        self._keys = keys
        self._workers = workers
        self._cluster = cluster

    @classmethod
    def of(
        cls,
        out: Path,
        local: LocalModel,
        cluster: Cluster | None,
        workers: int | None,
        *,
        format: str,
        subtitles: Kind | None = None,
        loudness: float | None = None,
        chars_at_once: int = FULL_BATCH_CHARS,
    ) -> Self:
        """Fetches the model if that is needed, and settles its device and its threads."""
        model = local.open()
        device = choose_device(model.options, cluster.has_gpu if cluster else has_gpu)
        threads = local.given_options.threads or threads_per_worker(model.options)
        fastest, *slower = [fields | {"threads": threads} for fields in local.candidates]
        settings = Settings(
            weights=local.weights.absolute() if local.weights else None,
            options=fastest | {"device": device},
            format=format,
            subtitles=subtitles,
            rows_at_once=model.options.chunks_at_once,
            fallbacks=slower,
            loudness=loudness,
            chars_at_once=chars_at_once,
        )
        return cls(out, settings, ResumeKeys(model, settings), workers, cluster)

    def remove_all_but(self, ids: Container[str]) -> None:
        """Delete the other rows' files and results."""
        with FileLock(self._out / LOCK):
            results = _read_results(self._out / RESULTS)
            for row_id in [each for each in results if each not in ids]:
                (self._out / f"{Path(row_id).name}.{self._settings.format}").unlink(missing_ok=True)
                del results[row_id]
            _write_results(self._out / RESULTS, results)

    def run(self, rows: Sequence[Row], source: Path, watcher: Watcher) -> Counter[str]:
        """Speak the rows of `source` that are not up to date. Returns how many were kept, spoken and failed."""
        out = self._out
        out.mkdir(parents=True, exist_ok=True)
        if source.resolve() == (out / RESULTS).resolve():
            raise RequestError(f"{source} is where the results go. Rename the manifest, or name another folder.")
        for row in rows:
            if not (out / row.id).parent.resolve().is_relative_to(out.resolve()):
                raise RequestError(f"the id {row.id} leads out of {out}, through a link.")
        try:
            with FileLock(out / LOCK, timeout=0):
                self._remove_scratch_files(rows)
                return self._run(rows, watcher)
        except Timeout:
            raise SpeechError(f"another batch is writing to {out}. Wait for it, or name another folder.") from None

    def _run(self, rows: Sequence[Row], watcher: Watcher) -> Counter[str]:
        path = self._out / RESULTS
        results = _read_results(path)
        _write_results(path, results)  # without the half line that a kill may have left
        todo = [row for row in rows if not self._up_to_date(row, results.get(row.id, {}))]
        tally = Counter(kept=len(rows) - len(todo))
        progress = _Progress(todo, watcher)
        announced: set[str] = set()
        # A line a row, so that a kill loses only the rows under way.
        with path.open("a") as journal, contextlib.closing(self._speak(todo, progress, watcher)) as outcomes:
            for row, result in outcomes:
                steps_down = result.pop("steps_down", [])
                warnings = [f"Warning: {each}" for each in result.pop("warnings", [])]
                for warning in [*steps_down, *warnings]:
                    if warning not in announced:
                        watcher.warn(warning)
                    announced.add(warning)
                facts = {"format": FORMAT, "id": row.id, "seed": row.request.seed, "error": None}
                results[row.id] = {**facts, **result, "key": self._keys.key(row, len(steps_down))}
                print(json.dumps(results[row.id]), file=journal, flush=True)
                tally["failed" if "error" in result else "spoken"] += 1
                if "error" in result:
                    watcher.note(f"{row.id}: {result['error']}")
                elif result["finish_reason"] == "length":
                    watcher.note(f"{row.id}: a token budget cut the speech short.")
                progress.update(row, 1, 1)
        in_the_rows_order = {row.id: results[row.id] for row in rows}
        _write_results(path, in_the_rows_order | results)
        return tally

    def _speak(
        self, rows: Sequence[Row], progress: "_Progress", watcher: Watcher
    ) -> Generator[tuple[Row, Result], None, None]:
        if not rows:
            return
        if self._cluster:
            yield from self._cluster.speak(rows, self._out, self._settings, self._workers)
        elif self._workers and min(self._workers, len(rows)) > 1:
            yield from on_pool(rows, self._out, self._settings, self._workers)
        else:
            yield from self._speak_here(rows, progress, watcher)

    def _speak_here(
        self, rows: Sequence[Row], progress: "_Progress", watcher: Watcher
    ) -> Generator[tuple[Row, Result], None, None]:
        """If the GPU is lost, the rows that are left go to a process that can be replaced."""
        left = {row.id: row for row in rows}
        try:
            with contextlib.closing(in_this_process(rows, self._out, self._settings, progress.update)) as outcomes:
                for row, result in outcomes:
                    del left[row.id]
                    yield row, result
        except DeviceLost as error:
            watcher.note(f"Starting a new worker: {error}")
        if left:
            yield from on_pool(list(left.values()), self._out, self._settings, 1)

    def _up_to_date(self, row: Row, result: Result) -> bool:
        if not result.get("files") or not self._keys.matches(row, result.get("key")):
            return False
        hashes = {self._out / name: expected for name, expected in result["files"].items()}
        return all(path.is_file() and sha256(path) == expected for path, expected in hashes.items())

    def _remove_scratch_files(self, rows: Sequence[Row]) -> None:
        """Remove the files that a killed run was writing."""
        for folder in {(self._out / row.id).parent for row in rows}:
            for scratch in folder.glob(".*.tmp"):
                if re.fullmatch(r"\.[0-9a-f]{12}\.tmp", scratch.name):
                    scratch.unlink()


def _read_results(path: Path) -> dict[str, Result]:
    """Read each row's result. The last line about a row counts, and a kill may have left half a line at the end."""
    results = {}
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            result = json.loads(line)
            if result["format"] != FORMAT:
                raise LookupError
            results[result["id"]] = result
        except (ValueError, LookupError, TypeError) as error:
            is_half_a_line = isinstance(error, ValueError) and not line.endswith(b"\n")
            if line.strip() and not is_half_a_line:
                raise SpeechError(
                    f"line {number} of {path} is not a result of format {FORMAT}. Move the file."
                ) from None
    return results


def _write_results(path: Path, results: dict[str, Result]) -> None:
    with atomic(path) as scratch:
        scratch.write_text("".join(json.dumps(result) + "\n" for result in results.values()))


class _Progress:
    """Counts characters, so that the estimate holds when the rows differ in length. Any thread may update it."""

    def __init__(self, rows: Sequence[Row], watcher: Watcher) -> None:
        self._watcher = watcher
        self._lock = threading.Lock()
        self._done = 0
        self._total = sum(len(row.request.input) for row in rows)
        self._done_of_row: Counter[str] = Counter()

    def update(self, row: Row, done: int, total: int) -> None:
        characters = len(row.request.input) * done // max(total, 1)
        with self._lock:
            self._done += characters - self._done_of_row[row.id]
            self._done_of_row[row.id] = characters
            self._watcher.progress(self._done, self._total)
