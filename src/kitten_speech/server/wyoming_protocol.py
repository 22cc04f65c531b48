"""Wyoming, the protocol of Home Assistant's voice services."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, suppress
from typing import Any

import anyio
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_read_event
from wyoming.info import Attribution, Describe, Info, TtsProgram, TtsVoice
from wyoming.ping import Ping, Pong
from wyoming.server import AsyncEventHandler
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeStopped, SynthesizeVoice

import kitten_speech
from kitten_speech.audio.wav import SAMPLE_BYTES
from kitten_speech.core.capabilities import choose
from kitten_speech.errors import RequestError, SpeechError, quoted
from kitten_speech.server import connections, delivery
from kitten_speech.server.arriving import ArrivingText
from kitten_speech.server.failures import JobCancelled, Stopping, message_of, status_of, type_of
from kitten_speech.server.guard import MAX_BODY_BYTES
from kitten_speech.server.service import Service

CHANNELS = 1


def wyoming_protocol(service: Service, connection: connections.Connection) -> asyncio.Protocol:
    async def serve_client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.CancelledError):  # the client left, or the server has stopped
            await _Client(service, connection, reader, writer).run()

    return asyncio.StreamReaderProtocol(_LimitedReader(MAX_BODY_BYTES), serve_client)


class _LimitedReader(asyncio.StreamReader):
    """An event says how long it is, and the library would read any length."""

    async def readexactly(self, n: int) -> bytes:
        if n > MAX_BODY_BYTES:
            raise RequestError(f"the event is too large. Allowed: {MAX_BODY_BYTES} bytes.")
        return await super().readexactly(n)


class _Client(AsyncEventHandler):
    """One connection. It reads while it speaks, so that it gets more text, and notices a client that leaves."""

    def __init__(
        self,
        service: Service,
        connection: connections.Connection,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        super().__init__(reader, writer)
        self._service = service
        self._connection = connection
        self._is_streaming = False  # between synthesize-start and synthesize-stop
        self._text: ArrivingText | None = None
        self._speaking: asyncio.Task[None] | None = None

    async def run(self) -> None:
        """Handle the events. The library's loop would close the connection before a bad event could be answered."""
        try:
            while event := await async_read_event(self.reader):
                self._connection.expect_text()
                await self.handle_event(event)
                await anyio.lowlevel.checkpoint()  # thousands of events may have come at once
        except SpeechError as error:
            await self._send_error(error)
        except (LookupError, TypeError, AttributeError, RecursionError):
            await self._send_error(RequestError("this is not an event of the Wyoming protocol."))
        finally:
            if self._text:
                self._text.abort(JobCancelled("the client left."))
            self.writer.close()

    async def handle_event(self, event: Event) -> bool:
        """Act on an event. Raises SpeechError for a request that is refused, which ends the connection."""
        if Describe.is_type(event.type):
            await self._send(_info(self._service))
        elif Ping.is_type(event.type):
            await self._send(Pong(Ping.from_event(event).text))
        elif SynthesizeStart.is_type(event.type):
            await self._begin(SynthesizeStart.from_event(event).voice, streaming=True)
        elif Synthesize.is_type(event.type) and not self._is_streaming:  # in a stream it repeats the whole text
            request = Synthesize.from_event(event)
            text = await self._begin(request.voice, streaming=False)
            text.add(request.text)
            text.end()
        elif SynthesizeChunk.is_type(event.type) and self._is_streaming and self._text:
            self._text.add(SynthesizeChunk.from_event(event).text)
        elif SynthesizeStop.is_type(event.type) and self._is_streaming and self._text:
            self._is_streaming = False
            self._text.end()
        return True

    async def _begin(self, voice: SynthesizeVoice | None, *, streaming: bool) -> ArrivingText:
        if self._is_streaming:
            raise RequestError("a stream of text is open already. End it with synthesize-stop.")
        if self._speaking:
            await self._speaking
        fields = _model_and_voice(self._service, voice) | {"response_format": "pcm"}
        self._text = ArrivingText(self._service, fields, live=streaming, early=True)
        self._is_streaming = streaming
        self._speaking = asyncio.create_task(self._speak(self._text, streaming=streaming))
        return self._text

    async def _speak(self, text: ArrivingText, *, streaming: bool) -> None:
        try:
            with self._service.replying(lambda: text.abort(Stopping())):
                try:
                    await self._send_audio(text)
                    if streaming:
                        await self._send(SynthesizeStopped())
                except SpeechError as error:
                    await self._send_error(error)
                    self.writer.close()  # an older Home Assistant passes over an error, and would wait for ever
        except OSError:
            self.writer.transport.abort()

    async def _send_audio(self, text: ArrivingText) -> None:
        layout = (text.output.rate, SAMPLE_BYTES, CHANNELS)
        await self._send(AudioStart(*layout))
        if await text.has_speech():
            async with text.speaking(self._connection) as job, aclosing(delivery.growing(job)) as pieces:
                async for piece in pieces:
                    await self._send(AudioChunk(*layout, piece))
        await self._send(AudioStop())

    async def _send(self, message: Eventable) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError
        with anyio.fail_after(delivery.READ_PATIENCE_S):
            await self.write_event(message.event())

    async def _send_error(self, error: SpeechError) -> None:
        await self._send(Error(message_of(error), type_of(status_of(error))))


def _voices(service: Service) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each voice's name in Wyoming, its model, and its entry there. Only the default model's have plain names."""
    for number, model in enumerate(service.supervisors):
        default = service.supervisor(model).capabilities.default_voice
        for voice in sorted(service.voices(model), key=lambda voice: voice["id"] != default):
            name = voice["id"] if number == 0 else f"{model}/{voice['id']}"
            yield name, model, voice


def _model_and_voice(service: Service, wanted: SynthesizeVoice | None) -> dict[str, Any]:
    voices = {name: (model, voice) for name, model, voice in _voices(service)}
    if wanted and wanted.name:
        model, voice = voices[choose("voice", wanted.name, voices)]
        return {"model": model, "voice": voice["id"]}
    if not wanted or not wanted.language:
        return {}
    for model, voice in voices.values():
        if _base_language(voice["language"]) == _base_language(wanted.language):
            return {"model": model, "voice": voice["id"]}
    raise RequestError(f"no voice speaks the language {quoted(wanted.language)}.")


def _base_language(code: str) -> str:
    return code.replace("_", "-").partition("-")[0].lower()


def _info(service: Service) -> Info:
    def attribution(name: str | None) -> Attribution:
        model = service.supervisor(name).model
        return Attribution(model.family.title, model.info.licence_url)

    voices = [
        TtsVoice(
            name,
            attribution(model),
            installed=True,
            description=name,
            version=None,
            languages=[voice["language"]],
        )
        for name, model, voice in _voices(service)
    ]
    program = TtsProgram(
        name="kitten-speech",
        attribution=attribution(None),
        installed=True,
        description="Speech from this machine",
        version=kitten_speech.__version__,
        voices=voices,
        supports_synthesize_streaming=True,
    )
    return Info(tts=[program])
