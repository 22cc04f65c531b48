"""A job's audio in the form that its client asked for. It is read from disk a block at a time."""

import io
from collections.abc import AsyncGenerator, Callable
from pathlib import Path

import anyio

from kitten_speech.audio.encode import encoding
from kitten_speech.errors import SpeechError
from kitten_speech.server.jobs import WorkerJob
from kitten_speech.system.files import atomic

BLOCK_BYTES = 48_000  # about a second. A multiple of three, so that the blocks' base64 can be joined
READ_PATIENCE_S = 60  # a client that takes no data for this long is dropped


async def whole_file(job: WorkerJob) -> Path:
    """Wait for the job, and return a file in its folder with true sizes. Raises the job's error."""
    await job.wait()
    if job.error:
        raise job.error
    path = job.folder / f"result.{job.output.format}"
    try:
        if not path.exists():
            await anyio.to_thread.run_sync(_encode, job, path)
    except OSError as error:
        raise SpeechError(f"cannot write the job's audio: {error.strerror}. Check the temporary folder.") from None
    return path


def _encode(job: WorkerJob, path: Path) -> None:
    name = job.output.format
    rate = job.output.rate
    with (
        atomic(path) as scratch,
        scratch.open("wb") as sink,
        encoding(sink, name, job.sample_rate, rewind=True, output_rate=rate) as encoder,
    ):
        offset = 0
        while block := job.pcm(offset, BLOCK_BYTES):
            anyio.from_thread.check_cancelled()
            encoder.write_pcm(block)
            offset += len(block)


async def file_blocks(path: Path) -> AsyncGenerator[bytes, None]:
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            yield block
            await anyio.lowlevel.checkpoint()


async def growing(
    job: WorkerJob, *, tick_s: float | None = None, tick_when: Callable[[], bool] = lambda: False
) -> AsyncGenerator[bytes, None]:
    """Yield the job's audio, encoded as one container, while the worker writes it.

    An empty piece comes after `tick_s` without audio, and whenever `tick_when` holds.
    """
    sink = io.BytesIO()
    offset = 0

    def drained() -> bytes:
        data = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return data

    def has_more() -> bool:
        return job.pcm_bytes() > offset or tick_when()

    with encoding(sink, job.output.format, job.sample_rate, rewind=False, output_rate=job.output.rate) as encoder:
        while True:
            with anyio.move_on_after(tick_s) as waiting:
                await job.wait(has_more)
            done = job.done  # before the read, or the last samples could be missed
            if job.error:
                raise job.error
            block = job.pcm(offset, BLOCK_BYTES)
            if done and not block:
                break
            offset += len(block)
            encoder.write_pcm(block)
            piece = drained()
            if piece or waiting.cancelled_caught or tick_when():
                yield piece
            await anyio.lowlevel.checkpoint()
    if piece := drained():
        yield piece
