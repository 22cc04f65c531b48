"""POST /v1/audio/speech: whole, chunked, or as server-sent events."""

import base64
import contextlib
import io
import json
import time
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import anyio
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from kitten_speech.audio.encode import MEDIA_TYPES, encode_pcm, encoding
from kitten_speech.errors import RequestError, SpeechError, quoted
from kitten_speech.server.jobs import POLL_S, WorkerJob
from kitten_speech.server.service import Service

KEEP_ALIVE_S = 5  # LiveKit gives up after 30 s of silence
BLOCK_BYTES = 48_000  # read and encoded at a time: about a second
USAGE_TOKENS_PER_S = 25


async def wait(job: WorkerJob, request: Request, enough: Callable[[], object] = lambda: False) -> None:
    """Until the job ends or `enough` holds. Raises its error. A client that leaves cancels it."""
    while not job.done and not enough():
        if await request.is_disconnected():
            job.cancel()
        await anyio.sleep(POLL_S)
    if job.error:
        raise job.error


async def speech(service: Service, request: Request) -> Response:
    try:
        fields = json.loads(await request.body())
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise RequestError("the body must be a JSON object with an input.")
    name = _choice(fields, "response_format", [*MEDIA_TYPES]) or "mp3"
    style = _choice(fields, "stream_format", ["audio", "sse"])
    job = service.speak(fields, early=style is not None)
    headers = {"x-job-id": job.id, "x-seed": str(job.speech["seed"])}
    if job.ignored:
        headers["x-ignored"] = ", ".join(job.ignored)
    if name == "pcm":
        headers |= {"x-sample-rate": str(job.sample_rate), "x-channels": "1", "x-sample-format": "s16le"}
    streaming = False
    try:
        if not (style or fields.get("stream")):
            await wait(job, request)
            headers |= {"x-finish-reason": job.reply["finish_reason"], "x-segments": job.reply["segments"]}
            audio = await anyio.to_thread.run_sync(lambda: encode_pcm(job.pcm(), name, job.sample_rate))
            return Response(audio, headers=headers, media_type=MEDIA_TYPES[name])
        # The status waits for the first audio, so that most failures still get their own.
        await wait(
            job, request, lambda: job.pcm(0, 2) or (style == "sse" and time.monotonic() - job.created > KEEP_ALIVE_S)
        )
        streaming = True
        if style == "sse":
            return _Stream(job, _events(job, name), headers, "text/event-stream")
        return _Stream(job, _audio(job, name), headers, MEDIA_TYPES[name])
    finally:
        if not streaming:
            job.close()


def _choice(fields: Mapping[str, Any], key: str, allowed: list[str]) -> str | None:
    if fields.get(key) not in (None, *allowed):
        raise RequestError(f"unknown {key} {quoted(fields[key])}. Allowed: {', '.join(allowed)}.")
    return fields.get(key)


class _Stream(StreamingResponse):
    def __init__(self, job: WorkerJob, body: AsyncIterator[bytes], headers: dict[str, str], media_type: str) -> None:
        super().__init__(body, headers=headers | {"cache-control": "no-store"}, media_type=media_type)
        self._job = job

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def watch() -> None:
            await self.listen_for_disconnect(receive)  # a send alone would notice only at the next chunk
            group.cancel_scope.cancel()

        try:
            async with anyio.create_task_group() as group:
                group.start_soon(watch)
                # After a failure the reply is left unfinished, so that no client takes it for the whole audio.
                with contextlib.suppress(SpeechError, OSError):
                    await self.stream_response(send)
                group.cancel_scope.cancel()
        finally:
            self._job.close()


async def _audio(job: WorkerJob, name: str, *, ticks: bool = False) -> AsyncIterator[bytes]:
    """One container. With `ticks`, also an empty piece whenever there is nothing new."""
    sink, offset = io.BytesIO(), 0

    def drained() -> bytes:
        data = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return data

    with encoding(sink, name, job.sample_rate, rewind=False) as encoder:
        while True:
            done = job.done  # read first, or the last samples could be missed
            if job.error:
                raise job.error
            data = job.pcm(offset, BLOCK_BYTES)
            if done and not data:
                break
            offset += len(data)
            encoder.write_pcm(data)
            if (piece := drained()) or ticks:
                yield piece
            await anyio.sleep(0 if data else POLL_S)
    yield drained()


async def _events(job: WorkerJob, name: str) -> AsyncIterator[bytes]:
    def event(**fields: Any) -> bytes:
        return f"data: {json.dumps(fields)}\n\n".encode()

    last = time.monotonic()
    try:
        async for piece in _audio(job, name, ticks=True):
            if piece or time.monotonic() - last > KEEP_ALIVE_S:
                yield (
                    event(type="speech.audio.delta", audio=base64.b64encode(piece).decode()) if piece else b": wait\n\n"
                )
                last = time.monotonic()
    except SpeechError as error:
        yield event(type="error", error={"message": str(error), "type": job.status, "param": None, "code": None})
        return
    # Characters in, and a fixed number of tokens a second out: the small models have no tokens to count.
    characters = len(job.speech["input"])
    tokens = (job.folder / "speech.wav").stat().st_size * USAGE_TOKENS_PER_S // (2 * job.sample_rate)
    usage = {"input_tokens": characters, "output_tokens": tokens, "total_tokens": characters + tokens}
    yield event(type="speech.audio.done", usage=usage, finish_reason=job.reply["finish_reason"])
