"""One row to its files. The same code runs in this process, in a pool and on a Ray actor."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

from kitten_speech.audio.encode import audio_file
from kitten_speech.batch.manifest import Row
from kitten_speech.batch.queue import RowQueue
from kitten_speech.batch.settings import Settings
from kitten_speech.errors import DeviceLost, SpeechError
from kitten_speech.files import sha256
from kitten_speech.job import Job, Watcher
from kitten_speech.local import LocalModel
from kitten_speech.models.cast import Cast
from kitten_speech.pipeline import Utterance
from kitten_speech.subtitles import write_subtitles
from kitten_speech.words import as_json

Result = dict[str, Any]


class _StepsDown(Watcher):
    """Keeps the reasons why slower options were loaded. They travel with the results, since Ray hides a log."""

    def __init__(self) -> None:
        self.reasons: list[str] = []

    def warn(self, message: str) -> None:
        self.reasons.append(message)


class Renderer:
    """Holds one loaded model. Several threads may render at once."""

    def __init__(self, settings: Settings) -> None:
        """Raises if the model does not load, since no row could succeed then."""
        self._settings = settings
        self._steps_down = _StepsDown()
        self._loaded = LocalModel(settings.weights, settings.options, self._steps_down).load(settings.fallbacks)

    def render(self, row: Row, folder: Path, job: Job) -> Result:
        """A row's failure is its result. Raises DeviceLost, after which this process can speak no other row."""
        job.on_warning = lambda message: None  # the batch shows each once
        return self._render(row, folder, job) | {"steps_down": self._steps_down.reasons, "warnings": job.warnings}

    def _render(self, row: Row, folder: Path, job: Job) -> Result:
        path = folder / f"{row.id}.{self._settings.format}"
        try:
            cast = Cast(self._loaded.capabilities, row.named.get)
            utterance = Utterance(
                self._loaded, row.request, job, row.cloned, cast=cast, loudness=self._settings.loudness
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            keep_peaks = self._settings.loudness is not None
            with audio_file(path, utterance.sample_rate, keep_peaks=keep_peaks) as encoder:
                for piece in utterance:
                    encoder.write(piece)
            paths = [path]
            if self._settings.subtitles:
                paths.append(write_subtitles(path, self._settings.subtitles, utterance.segments, utterance.sample_rate))
            files = {each.relative_to(folder).as_posix(): sha256(each) for each in paths}
        except DeviceLost:
            raise
        except SpeechError as error:
            return {"error": str(error)}
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"}
        result = {"files": files, "duration_s": round(utterance.duration, 3), "finish_reason": utterance.finish_reason}
        if row.request.word_timestamps:
            result["words"] = as_json(utterance.words or [])
        return result


def in_this_process(
    rows: Sequence[Row], out: Path, settings: Settings, on_progress: Callable[[Row, int, int], None]
) -> Generator[tuple[Row, Result], None, None]:
    """The rows' results as they finish. Leaving early cancels the rows under way, which then leave no file."""
    renderer = Renderer(settings)
    queue = RowQueue(rows, settings.rows_at_once, 1, settings.chars_at_once)
    running: dict[Future[Result], tuple[Row, Job]] = {}
    with ThreadPoolExecutor(settings.rows_at_once) as threads:
        try:
            while queue.waiting or running:
                while row := queue.take([row for row, _ in running.values()]):
                    job = Job(partial(on_progress, row))
                    running[threads.submit(renderer.render, row, out, job)] = row, job
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    row, _ = running.pop(future)
                    yield row, future.result()
        finally:
            for _, job in running.values():
                job.cancel()
