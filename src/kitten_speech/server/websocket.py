"""The WebSocket at /v1/audio/speech/stream. Its messages are vLLM-Omni's, and `input.cancel` is ours."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

import anyio
from starlette.websockets import WebSocket, WebSocketDisconnect

from kitten_speech.core.request import MAX_SEED
from kitten_speech.errors import RequestError, SpeechError, quoted
from kitten_speech.server import connections, delivery
from kitten_speech.server.arriving import ArrivingText
from kitten_speech.server.failures import Busy, JobCancelled, Stopping, message_of
from kitten_speech.server.jobs import Sentence, WorkerJob
from kitten_speech.server.requests import choice
from kitten_speech.server.service import Service

MAX_WAITING_UTTERANCES = 16
POLICY_VIOLATION = 1008
# Ignoring one of these would give another voice than the client expects.
REFUSED = {
    "ref_audio": "Clone the voice at /v1/voices first.",
    "speaker_embedding": "Clone the voice at /v1/voices first.",
}
OWN_KEYS = ("type", "speaker", "stream_audio", "split_granularity", *REFUSED)


@dataclass(frozen=True)
class SocketConfig:
    fields: Mapping[str, Any]  # of each request
    by_sentence: bool
    stream_audio: bool

    @classmethod
    def read(cls, message: Mapping[str, Any]) -> "SocketConfig":
        for key, remedy in REFUSED.items():
            if message.get(key):
                raise RequestError(f"{key} is not offered. {remedy}")
        fields = {key: value for key, value in message.items() if key not in OWN_KEYS and value is not None}
        fields = {"voice": message.get("speaker"), "response_format": "wav"} | fields
        if type(fields.get("seed")) is int and -MAX_SEED // 2 <= fields["seed"] < 0:
            fields["seed"] += MAX_SEED + 1  # vLLM's seeds have a sign
        granularity = choice(message, "split_granularity", ["none", "sentence", "clause"]) or "none"
        return cls(fields, granularity != "none", bool(message.get("stream_audio")))


class _Reported(Exception):
    """A failure ends the utterance, and its client has been told."""


class SpeechSocket:
    """One task reads the client's messages, so that it can interrupt, while another speaks the utterances in order."""

    def __init__(self, service: Service, socket: WebSocket) -> None:
        self._service = service
        self._socket = socket
        self._connection: connections.Connection = socket.state.connection
        self._config: SocketConfig | None = None
        self._open_text: ArrivingText | None = None  # that takes text
        self._utterances: deque[tuple[ArrivingText, SocketConfig]] = deque()  # the first is being spoken
        self._has_utterances = asyncio.Event()
        self._is_idle = asyncio.Event()
        self._is_idle.set()
        self._utterances_done = 0

    async def run(self) -> None:
        await self._socket.accept()
        async with anyio.create_task_group() as group:

            async def until_either_ends(work: Callable[[], Awaitable[None]]) -> None:
                with suppress(WebSocketDisconnect, TimeoutError):
                    await work()
                group.cancel_scope.cancel()

            group.start_soon(until_either_ends, self._read)
            group.start_soon(until_either_ends, self._speak_utterances)

    async def _read(self) -> None:
        while (raw := await self._receive()) is not None:
            try:
                message = _parse(raw)
                if message.get("type") == "session.close":
                    await self._finish_and_close()
                    return
                self._handle(message)
            except SpeechError as error:
                await self._send(type="error", message=message_of(error))
                if self._config is None:
                    break
        await self._socket.close(POLICY_VIOLATION)

    async def _receive(self) -> str | bytes | None:
        """Wait for a message. None if the client has been silent for too long, which it is told."""
        while True:
            patience_s = connections.REQUEST_PATIENCE_S
            if self._config:
                patience_s = connections.TEXT_PATIENCE_S
                self._connection.expect_text()
            with anyio.move_on_after(patience_s):
                event = await self._socket.receive()
                if event["type"] == "websocket.disconnect":
                    raise WebSocketDisconnect
                return event.get("text") or event.get("bytes") or ""
            if not self._connection.is_speaking:
                await self._send(type="error", message=f"no message came for {patience_s} s.")
                return None

    def _handle(self, message: Mapping[str, Any]) -> None:
        kind = message.get("type")
        if kind == "session.config":
            if self._open_text:
                raise RequestError("session.config cannot come in the middle of an utterance. Send input.done first.")
            config = SocketConfig.read(message)
            self._new_text(config)  # to refuse its fields now
            self._config = config
        elif self._config is None:
            raise RequestError(f"the first message must be session.config, not {quoted(kind)}.")
        elif kind == "input.text":
            if not isinstance(text := message.get("text", ""), str):
                raise RequestError("the text of input.text must be a string.")
            if text:
                self._text(self._config).add(text)
        elif kind == "input.done":
            self._text(self._config).end()
            self._open_text = None
        elif kind == "input.cancel":
            self._abort_utterances(JobCancelled("the client interrupted."))
            self._open_text = None
        else:
            allowed = "session.config, input.text, input.done, input.cancel, session.close"
            raise RequestError(f"unknown message type {quoted(kind)}. Allowed: {allowed}.")

    def _new_text(self, config: SocketConfig) -> ArrivingText:
        return ArrivingText(self._service, config.fields, live=config.by_sentence, early=config.stream_audio)

    def _text(self, config: SocketConfig) -> ArrivingText:
        """Return the utterance that takes text, and begin one if there is none."""
        if self._open_text is None:
            if len(self._utterances) >= MAX_WAITING_UTTERANCES:
                raise Busy(f"{MAX_WAITING_UTTERANCES} utterances are waiting already. Wait for session.done.")
            self._open_text = self._new_text(config)
            self._utterances.append((self._open_text, config))
            self._is_idle.clear()
            self._has_utterances.set()
        return self._open_text

    def _abort_utterances(self, error: SpeechError) -> None:
        for text, _ in self._utterances:
            text.abort(error)

    async def _finish_and_close(self) -> None:
        """Speak what input.done has ended, unless the client hangs up first."""
        if self._open_text:
            self._open_text.abort(JobCancelled("the client closed the session."))
        async with anyio.create_task_group() as group:

            async def watch() -> None:
                while (await self._socket.receive())["type"] != "websocket.disconnect":
                    pass
                group.cancel_scope.cancel()

            group.start_soon(watch)
            await self._is_idle.wait()
            group.cancel_scope.cancel()
        if self._is_idle.is_set():
            with suppress(RuntimeError):  # the client was quicker
                await self._socket.close()

    async def _speak_utterances(self) -> None:
        while True:
            await self._has_utterances.wait()
            with self._service.replying(lambda: self._abort_utterances(Stopping())):
                while self._utterances:
                    await self._speak(*self._utterances[0])
                    self._utterances.popleft()
            self._has_utterances.clear()
            self._is_idle.set()

    async def _speak(self, text: ArrivingText, config: SocketConfig) -> None:
        spoken: list[Sentence] = []
        done: dict[str, Any] = {}
        try:
            if await text.has_speech():
                async with text.speaking(self._connection) as job:
                    await self._send_sentences(text, job, config, spoken)
        except JobCancelled:
            done["cancelled"] = True
        except _Reported:
            pass
        except SpeechError as error:
            await self._send(type="error", message=message_of(error))
        if config.fields.get("word_timestamps"):
            done["words"] = [word for sentence in spoken for word in sentence.words]
        done |= {"utterance_index": self._utterances_done, "total_sentences": len(spoken)}
        await self._send(type="session.done", **done)
        self._utterances_done += 1

    async def _send_sentences(
        self, text: ArrivingText, job: WorkerJob, config: SocketConfig, spoken: list[Sentence]
    ) -> None:
        """Send each sentence as the worker reports it, and add it to `spoken`."""
        # A model that takes words as they arrive starts a sentence before its text is known.
        if not job.is_live or (config.stream_audio and job.capabilities.live_words):
            spoken.append(Sentence(text.text.strip()))
            await self._send_sentence(text, job, config, spoken)
            return
        while sentence := await job.sentence(len(spoken)):
            if text.error:
                raise text.error
            spoken.append(sentence)
            await self._send_sentence(text, job, config, spoken)

    async def _send_sentence(
        self, text: ArrivingText, job: WorkerJob, config: SocketConfig, spoken: list[Sentence]
    ) -> None:
        """Send the last of `spoken`."""
        sentence = spoken[-1]
        place = {"utterance_index": self._utterances_done, "sentence_index": len(spoken) - 1}
        facts = {"sentence_text": sentence.text, "format": job.output.format, "sample_rate": job.output.rate}
        await self._send(type="audio.start", **place, **facts, **({"ignored": job.ignored} if job.ignored else {}))
        sent = 0  # bytes
        try:
            async with aclosing(_frames(job, sentence, config)) as frames:
                async for frame in frames:
                    if text.error:
                        raise text.error
                    with anyio.fail_after(delivery.READ_PATIENCE_S):
                        await self._socket.send_bytes(frame)
                    sent += len(frame)
            if sentence.end is None:
                sentence.words = job.words()
        except JobCancelled:
            await self._send(type="audio.done", **place, total_bytes=sent, error=False)
            raise
        except SpeechError as error:
            partial = {"partial_audio": True, "action": "discard"} if sent else {}
            await self._send(type="error", message=message_of(error), **partial)
            await self._send(type="audio.done", **place, total_bytes=sent, error=True)
            raise _Reported from error
        words = {"words": _timed_from(job.seconds(sentence.start), sentence.words)} if job.wants_words else {}
        await self._send(type="audio.done", **place, total_bytes=sent, error=False, **words)

    async def _send(self, **message: Any) -> None:
        with anyio.fail_after(delivery.READ_PATIENCE_S):
            await self._socket.send_text(json.dumps(message))


async def _frames(job: WorkerJob, sentence: Sentence, config: SocketConfig) -> AsyncGenerator[bytes, None]:
    if config.stream_audio:
        async with aclosing(delivery.growing(job, sentence)) as pieces:
            async for piece in pieces:
                yield piece
    else:  # clients take each frame for a whole file
        yield (await delivery.whole_file(job, sentence)).read_bytes()


def _timed_from(seconds: float, words: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [word | {edge: round(max(word[edge] - seconds, 0.0), 3) for edge in ("start", "end")} for word in words]


def _parse(raw: str | bytes) -> dict[str, Any]:
    try:
        message = json.loads(raw)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise RequestError("each message must be a JSON object with a type.")
    return message
