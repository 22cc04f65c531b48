"""Random generators that belong to one request or chunk, and lending them to code that knows only torch's."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

from kitten_speech.core.request import derive_seed

_global_lock = threading.Lock()  # two loaded models have a thread each, and torch has one global generator
_lender: ContextVar["Rng | None"] = ContextVar("lender", default=None)


class Rng:
    """A generator for the CPU and one for the model's device, seeded as `torch.manual_seed` seeds torch's own."""

    def __init__(self, seed: int, device: str = "cpu") -> None:
        self._seed = seed
        self._reseeds = 0
        self.cpu = torch.Generator().manual_seed(seed)
        self.device = self.cpu if device == "cpu" else torch.Generator(device).manual_seed(seed)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.device, device=self.device.device)

    def branch(self) -> torch.Generator:
        """Return a new CPU generator whose seed follows from this one's state, which stays as it is."""
        copy = torch.Generator().set_state(self.cpu.get_state())
        return torch.Generator().manual_seed(int(torch.randint(2**62, (), generator=copy)))

    @contextmanager
    def reseeded(self) -> Iterator[None]:
        """Draw from another seed, derived from the first. After this block, the first goes on where it was."""
        self._reseeds += 1
        states = {generator: generator.get_state() for generator in (self.cpu, self.device)}
        for generator in states:
            generator.manual_seed(derive_seed(self._seed, "again", self._reseeds))
        try:
            yield
        finally:
            for generator, state in states.items():
                generator.set_state(state)

    @contextmanager
    def as_global(self) -> Iterator[None]:
        """Make torch's global generators draw these numbers. Their own state returns afterwards."""
        self._lend()
        try:
            yield
        finally:
            self._take_back()

    def _lend(self) -> None:
        _global_lock.acquire()
        self._swap_states()
        _lender.set(self)

    def _take_back(self) -> None:
        _lender.set(None)
        self._swap_states()
        _global_lock.release()

    def _swap_states(self) -> None:
        pairs = [(self.cpu, torch.default_generator)]
        if self.device is not self.cpu:
            pairs.append((self.device, torch.cuda.default_generators[torch.cuda.current_device()]))
        for ours, torchs in pairs:
            state = torchs.get_state()
            torchs.set_state(ours.get_state())
            ours.set_state(state)


def preserve_rng_state(device: str = "cpu") -> AbstractContextManager[None]:
    """Hide the block's random draws from all other code.

    It suits draws that do not matter, as in building a network.
    """
    return Rng(0, device).as_global()


@contextmanager
def global_rng_released() -> Iterator[None]:
    """Give torch its own state back while work pauses, which may be inside `as_global`."""
    lender = _lender.get()
    if lender is not None:
        lender._take_back()
    try:
        yield
    finally:
        if lender is not None:
            lender._lend()


def chunk_seed(seed: int, number: int) -> int:
    """Return the seed of a request's chunk.

    The first keeps the request's own, and so draws what kittenml would draw.
    """
    return derive_seed(seed, number) if number else seed
