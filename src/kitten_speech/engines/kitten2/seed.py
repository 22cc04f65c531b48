"""One request's random stream."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from kitten_speech.engines.kitten2.lm.decode import generator_of

T = TypeVar("T")
_generators = threading.RLock()


@contextmanager
def aside() -> Iterator[None]:
    """For building a network, which draws from the generator: neither a request nor the caller should notice."""
    with _generators, torch.random.fork_rng(devices=[]):
        yield


class Seed:
    """kittenml draws from torch's global generators. They hold this stream only while the request is working.

    So whatever runs between two pieces of a stream, even another request, neither changes it nor is changed by it.
    """

    def __init__(self, seed: int, device: str) -> None:
        self._generators = [generator_of(torch.device(name)) for name in dict.fromkeys(["cpu", device])]
        self._states = [torch.Generator(each.device).manual_seed(seed).get_state() for each in self._generators]

    def drive(self, work: Iterator[T]) -> Iterator[T]:
        while True:
            with _generators:
                self._swap()
                try:
                    item = next(work, None)
                finally:
                    self._swap()
            if item is None:
                return
            yield item

    def _swap(self) -> None:
        for index, generator in enumerate(self._generators):
            state = generator.get_state()
            generator.set_state(self._states[index])
            self._states[index] = state
