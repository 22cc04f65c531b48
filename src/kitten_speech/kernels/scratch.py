"""Memory for the kernel's large arrays. It is reused, since a new page costs about as much as a layer's work on it."""

import contextlib
import math
import mmap
import os
import threading
import time
import weakref
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

IDLE_S = 10.0  # after which the memory goes back to the system. A conversation's pauses are shorter
HUGE_PAGE = 2 << 20


@dataclass
class _Block:
    memory: mmap.mmap
    user: weakref.ref[np.ndarray]  # which every view of it keeps alive


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._blocks: list[_Block] = []  # the smallest first
        self._last_use = 0.0

    def take(self, size: int, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        with self._lock:
            self._last_use = time.monotonic()
            for block in self._blocks:
                if len(block.memory) >= size and block.user() is None:
                    array: np.ndarray = np.ndarray(shape, dtype, block.memory)
                    block.user = weakref.ref(array)
                    return array
            return self._take_new(size).view(dtype).reshape(shape)

    def _take_new(self, size: int) -> np.ndarray:
        """Map a block in place of the free ones, which are all too small."""
        is_large = size >= HUGE_PAGE // 2
        memory = mmap.mmap(-1, math.ceil(size / HUGE_PAGE) * HUGE_PAGE if is_large else size, mmap.MAP_PRIVATE)
        if is_large:
            with contextlib.suppress(AttributeError, OSError):  # a system without huge pages
                memory.madvise(mmap.MADV_HUGEPAGE)
        array = np.frombuffer(memory, np.uint8, size)
        if not self._blocks:
            with contextlib.suppress(RuntimeError):  # an exit handler may speak, and can start no thread
                threading.Thread(target=self._empty_when_idle, name="kitten-speech scratch", daemon=True).start()
        in_use = [block for block in self._blocks if block.user() is not None]
        self._blocks = sorted([*in_use, _Block(memory, weakref.ref(array))], key=lambda block: len(block.memory))
        return array

    def _empty_when_idle(self) -> None:
        while (wait := self._last_use + IDLE_S - time.monotonic()) > 0:
            time.sleep(wait)
        with self._lock:
            self._blocks = []  # one that is still in use goes with its array


_pool = _Pool()
os.register_at_fork(after_in_child=_pool.reset)


def empty(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return an array that starts at a page. Its memory is reused once it and all its views are gone."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return _pool.take(size, shape, dtype) if size else np.empty(shape, dtype)
