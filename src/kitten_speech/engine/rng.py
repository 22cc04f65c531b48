"""Random generators that belong to one request or chunk, and lending them to code that knows only torch's."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kitten_speech.core.seeds import derive_seed

if TYPE_CHECKING:
    import torch

_global_lock = threading.Lock()  # two loaded models have a thread each, and torch has one global generator
_lender: ContextVar["Rng | None"] = ContextVar("lender", default=None)


class _Generators:
    """The generators of one seed. torch's are made, and torch imported, only when they are asked for."""

    def __init__(self, seed: int, device: str) -> None:
        self.seed, self._device = seed, device
        self.noise = np.random.default_rng(derive_seed(seed, "noise"))
        self.tokens = np.random.default_rng(derive_seed(seed, "tokens"))

    @cached_property
    def cpu(self) -> "torch.Generator":
        import torch

        return torch.Generator().manual_seed(self.seed)

    @cached_property
    def device(self) -> "torch.Generator":
        import torch

        return self.cpu if self._device == "cpu" else torch.Generator(self._device).manual_seed(self.seed)


class Rng:
    """A seed's random numbers: NumPy's for our own networks, and torch's as `torch.manual_seed` would give them."""

    def __init__(self, seed: int, device: str = "cpu") -> None:
        self._first_seed, self._device = seed, device
        self._reseeds = 0
        self._generators = _Generators(seed, device)

    @property
    def seed(self) -> int:
        """The seed that it draws from at present."""
        return self._generators.seed

    def normal(self, *shape: int) -> NDArray[np.float32]:
        """Draw standard normal noise."""
        return self._generators.noise.standard_normal(shape, np.float32)

    def uniform(self, *shape: int) -> NDArray[np.float32]:
        """Draw noise that is uniform from 0 up to, and not including, 1."""
        return self._generators.noise.random(shape, np.float32)

    @property
    def tokens(self) -> np.random.Generator:
        """The sampler's own generator, so that neither the tokens nor the noise depend on when the other is drawn."""
        return self._generators.tokens

    @property
    def cpu(self) -> "torch.Generator":
        return self._generators.cpu

    @property
    def device(self) -> "torch.Generator":
        """torch's generator on the model's device."""
        return self._generators.device

    @contextmanager
    def reseeded(self) -> Iterator[None]:
        """Draw from another seed, derived from the first. After this block, the first goes on where it was."""
        self._reseeds += 1
        before = self._generators
        self._generators = _Generators(derive_seed(self._first_seed, "again", self._reseeds), self._device)
        try:
            yield
        finally:
            self._generators = before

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
        import torch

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
