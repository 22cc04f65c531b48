"""Watches memory: the machine's, a worker's, and what comes back when the worker is killed."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from kitten_speech.worker.client import WorkerClient

RETURN_WAIT_S = 15
POLL_S = 0.1


@dataclass(frozen=True)
class MemoryBytes:
    host: int
    cuda: int


@dataclass(frozen=True)
class KillResult:
    """What a SIGKILL of a worker's process group did."""

    seconds: float
    held: MemoryBytes  # without mapped files, which were never taken from anybody
    returned: MemoryBytes
    survivors: list[int]  # pids

    @property
    def half_returned(self) -> bool:
        host_returned = self.returned.host >= self.held.host / 2
        return host_returned and self.returned.cuda >= self.held.cuda / 2


def available() -> int:
    """Return the kernel's MemAvailable, which is what the daemon goes by."""
    return int(psutil.virtual_memory().available)


def free(on_gpu: bool) -> MemoryBytes:
    if not on_gpu:
        return MemoryBytes(available(), 0)
    import torch

    cuda = torch.cuda.mem_get_info()[0]  # first, since the context that this makes takes host memory
    return MemoryBytes(available(), cuda)


def gpu_is_integrated() -> bool:
    """Tell whether the GPU shares the host's memory, as a GB10 does."""
    import torch

    return bool(torch.cuda.get_device_properties(torch.cuda.current_device()).is_integrated)


def peak_rss(pid: int) -> int | None:
    """Return the most memory that a process has held, in bytes. psutil does not report that on Linux."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) * 1024
    return None


def descendants_rss() -> int:
    """Return the total RSS of all the processes below this one."""
    total = 0
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += child.memory_info().rss
    return total


@contextlib.contextmanager
def sampling(take_sample: Callable[[], None], interval_s: float) -> Iterator[None]:
    """Call `take_sample` on another thread, at once and then at each interval, until the block ends."""
    stop = threading.Event()

    def repeat() -> None:
        take_sample()
        while not stop.wait(interval_s):
            take_sample()

    sampler = threading.Thread(target=repeat)
    sampler.start()
    try:
        yield
    finally:
        stop.set()
        sampler.join()


def kill(worker: WorkerClient, cuda_bytes: int) -> KillResult:
    """Kill it as the daemon does, and wait a while for its processes to go and its memory to come back."""
    on_gpu = cuda_bytes > 0
    process = psutil.Process(worker.process.pid)
    processes = [process, *process.children(recursive=True)]
    memory = process.memory_info()
    held = MemoryBytes(memory.rss - memory.shared, cuda_bytes)
    before = free(on_gpu)

    start = time.perf_counter()
    worker.kill()
    seconds = time.perf_counter() - start
    while True:
        after = free(on_gpu)
        returned = MemoryBytes(after.host - before.host, after.cuda - before.cuda)
        survivors = [each.pid for each in processes if _is_alive(each)]
        result = KillResult(seconds, held, returned, survivors)
        settled = result.half_returned and not survivors
        if settled or time.perf_counter() - start > RETURN_WAIT_S:
            return result
        time.sleep(POLL_S)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
