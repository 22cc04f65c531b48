"""The WebSocket at /v1/audio/speech/stream. Its messages are vLLM-Omni's, and `input.cancel` is ours."""

import asyncio
import json
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass
from typing import Any

import anyio
from starlette.websockets import WebSocket, WebSocketDisconnect

from kitten_speech.core.request import MAX_SEED
from kitten_speech.errors import RequestError, SpeechError, quoted
from kitten_speech.server import connections, delivery
from kitten_speech.server.failures import Busy, JobCancelled, Stopping, message_of
from kitten_speech.server.jobs import WorkerJob
from kitten_speech.server.orders import choice
from kitten_speech.server.service import Service
from kitten_speech.server.turn import Turn

MAX_WAITING_TURNS = 16
POLICY_VIOLATION = 1008
# Ignoring one of these would give another voice than the client expects.
REFUSED = {
    "ref_audio": "Clone the voice at /v1/voices first.",
    "speaker_embedding": "Clone the voice at /v1/voices first.",
}
OWN_KEYS = ("type", "speaker", "stream_audio", "split_granularity", *REFUSED)


@dataclass(frozen=True)
class Config:
    fields: Mapping[str, Any]  # of each request
    by_sentence: bool
    stream_audio: bool

    @classmethod
    def read(cls, message: Mapping[str, Any]) -> "Config":
        for key, remedy in REFUSED.items():
            if message.get(key):
                raise RequestError(f"{key} is not offered. {remedy}")
        fields = {key: value for key, value in message.items() if key not in OWN_KEYS and value is not None}
        fields = {"voice": message.get("speaker"), "response_format": "wav"} | fields
        if type(fields.get("seed")) is int and -MAX_SEED // 2 <= fields["seed"] < 0:
            fields["seed"] += MAX_SEED + 1  # vLLM's seeds have a sign
        granularity = choice(message, "split_granularity", ["none", "sentence", "clause"]) or "none"
        return cls(fields, granularity != "none", bool(message.get("stream_audio")))


class _Timeline:
    """The words of an utterance's sentences, timed as if their audio were joined."""

    def __init__(self) -> None:
        self.words: list[dict[str, Any]] = []
        self._seconds = 0.0

    def add(self, job: WorkerJob) -> None:
        for word in job.words():
            self.words.append(word | {edge: round(self._seconds + word[edge], 3) for edge in ("start", "end")})
        self._seconds += job.duration()


class Session:
    """One task reads the client's messages, so that it can interrupt, while another speaks the turns in order."""

    def __init__(self, service: Service, socket: WebSocket) -> None:
        self._service = service
        self._socket = socket
        self._connection: connections.Connection = socket.state.connection
        self._config: Config | None = None
        self._open_turn: Turn | None = None  # that takes text
        self._turns: deque[tuple[Turn, Config]] = deque()  # the first is being spoken
        self._has_turns = asyncio.Event()
        self._is_idle = asyncio.Event()
        self._is_idle.set()
        self._turns_done = 0

    async def run(self) -> None:
        await self._socket.accept()
        async with anyio.create_task_group() as group:

            async def until_either_ends(work: Callable[[], Awaitable[None]]) -> None:
                with suppress(WebSocketDisconnect, TimeoutError):
                    await work()
                group.cancel_scope.cancel()

            group.start_soon(until_either_ends, self._read)
            group.start_soon(until_either_ends, self._speak_turns)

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
            if not self._connection.is_speaking or (self._open_turn and self._open_turn.is_live):
                await self._send(type="error", message=f"no message came for {patience_s} s.")
                return None

    def _handle(self, message: Mapping[str, Any]) -> None:
        kind = message.get("type")
        if kind == "session.config":
            if self._open_turn:
                raise RequestError("session.config cannot come in the middle of an utterance. Send input.done first.")
            config = Config.read(message)
            self._new_turn(config)  # to refuse its fields now
            self._config = config
        elif self._config is None:
            raise RequestError(f"the first message must be session.config, not {quoted(kind)}.")
        elif kind == "input.text":
            if not isinstance(text := message.get("text", ""), str):
                raise RequestError("the text of input.text must be a string.")
            if text:
                self._turn(self._config).add(text)
        elif kind == "input.done":
            self._turn(self._config).end()
            self._open_turn = None
        elif kind == "input.cancel":
            self._abort_turns(JobCancelled("the client interrupted."))
            self._open_turn = None
        else:
            allowed = "session.config, input.text, input.done, input.cancel, session.close"
            raise RequestError(f"unknown message type {quoted(kind)}. Allowed: {allowed}.")

    def _new_turn(self, config: Config) -> Turn:
        return Turn(self._service, config.fields, by_sentence=config.by_sentence, early=config.stream_audio)

    def _turn(self, config: Config) -> Turn:
        """Return the turn that takes text, and begin one if there is none."""
        if self._open_turn is None:
            if len(self._turns) >= MAX_WAITING_TURNS:
                raise Busy(f"{MAX_WAITING_TURNS} utterances are waiting already. Wait for session.done.")
            self._open_turn = self._new_turn(config)
            self._turns.append((self._open_turn, config))
            self._is_idle.clear()
            self._has_turns.set()
        return self._open_turn

    def _abort_turns(self, error: SpeechError) -> None:
        for turn, _ in self._turns:
            turn.abort(error)

    async def _finish_and_close(self) -> None:
        """Speak what input.done has ended, unless the client hangs up first."""
        if self._open_turn:
            self._open_turn.abort(JobCancelled("the client closed the session."))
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

    async def _speak_turns(self) -> None:
        while True:
            await self._has_turns.wait()
            with self._service.replying(lambda: self._abort_turns(Stopping())):
                while self._turns:
                    await self._speak_turn(*self._turns[0])
                    self._turns.popleft()
            self._has_turns.clear()
            self._is_idle.set()

    async def _speak_turn(self, turn: Turn, config: Config) -> None:
        sentences = 0
        timeline = _Timeline()
        while (text := await turn.next_text()) is not None:
            with self._connection.speaking():
                await self._speak_sentence(turn, config, text, sentences, timeline)
            sentences += 1
        done: dict[str, Any] = {"utterance_index": self._turns_done, "total_sentences": sentences}
        if config.fields.get("word_timestamps"):
            done["words"] = timeline.words
        if isinstance(turn.error, JobCancelled):
            done["cancelled"] = True
        elif turn.error:
            await self._send(type="error", message=message_of(turn.error))
        await self._send(type="session.done", **done)
        self._turns_done += 1

    async def _speak_sentence(self, turn: Turn, config: Config, text: str, index: int, timeline: _Timeline) -> None:
        place = {"utterance_index": self._turns_done, "sentence_index": index}
        facts = {"sentence_text": text, "format": turn.output.format, "sample_rate": turn.output.rate}
        if turn.ignored:
            facts["ignored"] = list(turn.ignored)
        await self._send(type="audio.start", **place, **facts)
        sent = 0  # bytes
        failed = False
        word_times = {}
        try:
            await self._service.fetch_aligner_for({**config.fields, "input": text})
            with closing(turn.speak(text)) as job:
                if config.stream_audio:
                    async with aclosing(delivery.growing(job)) as pieces:
                        async for piece in pieces:
                            sent += await self._send_audio(piece, turn)
                else:  # clients take each frame for a whole file
                    path = await delivery.whole_file(job)
                    sent += await self._send_audio(path.read_bytes(), turn)
                if job.wants_words:
                    word_times["words"] = job.words()
                    timeline.add(job)
        except SpeechError as error:
            failed = not isinstance(error, JobCancelled)
            if turn.error is None:  # else the end of the turn reports it
                partial = {"partial_audio": True, "action": "discard"} if sent else {}
                await self._send(type="error", message=message_of(error), **partial)
        await self._send(type="audio.done", **place, total_bytes=sent, error=failed, **word_times)

    async def _send_audio(self, data: bytes, turn: Turn) -> int:
        if turn.error:
            raise turn.error
        with anyio.fail_after(delivery.READ_PATIENCE_S):
            await self._socket.send_bytes(data)
        return len(data)

    async def _send(self, **message: Any) -> None:
        with anyio.fail_after(delivery.READ_PATIENCE_S):
            await self._socket.send_text(json.dumps(message))


def _parse(raw: str | bytes) -> dict[str, Any]:
    try:
        message = json.loads(raw)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise RequestError("each message must be a JSON object with a type.")
    return message
