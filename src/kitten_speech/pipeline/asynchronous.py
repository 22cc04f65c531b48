"""Runs blocking speech on a thread of its own, for the async forms of the API."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from kitten_speech.core.job import Job

T = TypeVar("T")


async def on_a_thread(work: Callable[[], Iterator[T]], job: Job) -> AsyncGenerator[T, None]:
    """Yield the items of `work()`, of which none is None. Leaving early cancels `job`, and waits for nothing.

    The thread is not from the loop's own pool, which a few requests that wait for text would fill.
    """

    def items() -> Generator[T, None, None]:
        yield from work()

    loop = asyncio.get_running_loop()
    generator = items()
    thread = ThreadPoolExecutor(1, "kitten-speech request")
    try:
        while (item := await loop.run_in_executor(thread, lambda: next(generator, None))) is not None:
            yield item
    finally:
        job.cancel()
        thread.submit(generator.close)
        thread.shutdown(wait=False)


def blocking(fragments: AsyncIterable[str], loop: asyncio.AbstractEventLoop, job: Job) -> Iterator[str]:
    """Let another thread iterate over `fragments`, which goes on running on `loop`."""
    iterator = aiter(fragments)

    async def fetch() -> list[str]:
        """One fragment, or none at the end."""
        try:
            return [await anext(iterator)]
        except StopAsyncIteration:
            return []

    while True:
        job.check()
        future = asyncio.run_coroutine_threadsafe(fetch(), loop)
        try:
            fetched = job.wait_for(future)
        finally:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                future.cancel()
        if not fetched:
            return
        yield from fetched
