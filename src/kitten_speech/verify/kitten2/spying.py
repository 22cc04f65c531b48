"""Lets the gate and the benchmark look into a running network. Nothing on the serving path uses this."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Call:
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    result: Any
    seconds: float


@contextmanager
def spying(owner: Any, method: str, observe: Callable[[Call], object]) -> Iterator[None]:
    """Tell `observe` of each call of one object's method inside the block."""
    original = getattr(owner, method)
    was_own = method in vars(owner)

    def spy(*arguments: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        result = original(*arguments, **keywords)
        observe(Call(arguments, keywords, result, time.perf_counter() - start))
        return result

    setattr(owner, method, spy)
    try:
        yield
    finally:
        if was_own:
            setattr(owner, method, original)
        else:
            delattr(owner, method)
