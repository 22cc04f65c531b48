"""The rows on several processes of this machine."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import psutil

from kitten_speech.batch.manifest import Row
from kitten_speech.batch.render import Renderer, Result, Settings
from kitten_speech.worker.lifecycle import follow_parent

_renderer: Renderer  # of a worker process


def cores() -> int:
    return min(psutil.cpu_count(logical=False) or 1, len(os.sched_getaffinity(0)) if psutil.LINUX else 1 << 20)


def _begin(settings: Settings) -> None:
    global _renderer
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    follow_parent()
    _renderer = Renderer(settings)


def _render(row: Row, out: Path) -> Result:
    return _renderer.render(row, out)


def on_pool(rows: Sequence[Row], out: Path, settings: Settings, workers: int) -> Iterator[tuple[Row, Result]]:
    """An executor for each process, because one that loses a process fails all that it was given."""
    if workers * settings.options["threads"] > cores():
        os.environ["OMP_WAIT_POLICY"] = "passive"  # or idle threads would spin on the others' cores
    os.environ["LOCALROUTER_PARENT"] = str(os.getpid())
    waiting, running = deque(rows), dict[Future[Result], tuple[ProcessPoolExecutor, Row]]()

    def give_next_row(process: ProcessPoolExecutor | None) -> None:
        if waiting:
            process = process or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _begin, (settings,))
            row = waiting.popleft()
            running[process.submit(_render, row, out)] = process, row
        elif process:
            process.shutdown()

    try:
        for _ in range(workers):
            give_next_row(None)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                process, row = running.pop(future)
                killed = isinstance(future.exception(), BrokenProcessPool)
                result = {"error": "its worker was killed, perhaps for memory."} if killed else future.result()
                give_next_row(None if killed else process)
                yield row, result
    finally:
        for child in multiprocessing.active_children():
            child.kill()
