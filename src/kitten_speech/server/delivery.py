"""A job's audio in the form that its client asked for. It is read from disk a block at a time."""

import io
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

import anyio

from kitten_speech.audio.encode import Encoder, encoding
from kitten_speech.errors import SpeechError
from kitten_speech.server.failures import JobCancelled, Stopping
from kitten_speech.server.jobs import Sentence, WorkerJob
from kitten_speech.system.files import atomic

BLOCK_BYTES = 48_000  # about a second. A multiple of three, so that the blocks' base64 can be joined
READ_PATIENCE_S = 60  # a client that takes no data for this long is dropped


async def whole_file(job: WorkerJob, sentence: Sentence | None = None) -> Path:
    """Wait for the job or one sentence, and return a file in its folder with true sizes. Raises the job's error."""
    path = job.folder / f"{'sentence' if sentence else 'result'}.{job.output.format}"
    span = sentence or Sentence()

    def is_whole() -> bool:
        return span.end is not None and span.end <= job.audio_bytes

    await job.wait(is_whole)
    if job.error and not is_whole():
        raise job.error
    try:
        if sentence or not path.exists():
            await anyio.to_thread.run_sync(_encode, job, span.start, span.end or job.audio_bytes, path)
    except OSError as error:
        raise SpeechError(f"cannot write the job's audio: {error.strerror}. Check the temporary folder.") from None
    return path


def _encoding(job: WorkerJob, sink: BinaryIO, *, rewind: bool) -> AbstractContextManager[Encoder]:
    output = job.output
    return encoding(
        sink, output.format, job.sample_rate, rewind=rewind, output_rate=output.rate, keep_peaks=output.keep_peaks
    )


def _encode(job: WorkerJob, start: int, end: int, path: Path) -> None:
    with atomic(path) as scratch, scratch.open("wb") as sink, _encoding(job, sink, rewind=True) as encoder:
        for offset in range(start, end, BLOCK_BYTES):
            anyio.from_thread.check_cancelled()
            block_end = min(offset + BLOCK_BYTES, end)
            block = job.pcm(offset, block_end)
            if len(block) < block_end - offset:
                raise SpeechError("the job's audio was lost before it was sent. Send the request again.")
            encoder.write_pcm(block)


async def file_blocks(path: Path) -> AsyncGenerator[bytes, None]:
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            yield block
            await anyio.lowlevel.checkpoint()


async def growing(
    job: WorkerJob,
    sentence: Sentence | None = None,
    *,
    tick_s: float | None = None,
    tick_when: Callable[[], bool] = lambda: False,
) -> AsyncGenerator[bytes, None]:
    """Yield the job's audio or one sentence's, encoded as one container, while the worker writes it.

    An empty piece comes after `tick_s` without audio, and whenever `tick_when` holds.
    """
    span = sentence or Sentence()
    sink = io.BytesIO()
    offset = span.start

    def drained() -> bytes:
        data = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return data

    def has_more() -> bool:
        return job.audio_bytes > offset or offset == span.end or tick_when()

    with _encoding(job, sink, rewind=False) as encoder:
        while True:
            with anyio.move_on_after(tick_s) as waiting:
                await job.wait(has_more)
            if offset == span.end:
                break
            block = job.pcm(offset, min(offset + BLOCK_BYTES, span.end or sys.maxsize))
            is_interrupted = isinstance(job.error, JobCancelled | Stopping)
            if job.error and (is_interrupted or not block):  # any other failure comes after the audio before it
                raise job.error
            if job.done and not block:
                break
            offset += len(block)
            encoder.write_pcm(block)
            piece = drained()
            if piece or waiting.cancelled_caught or tick_when():
                yield piece
            await anyio.lowlevel.checkpoint()
    if piece := drained():
        yield piece
