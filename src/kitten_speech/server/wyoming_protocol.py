"""Wyoming, the protocol of Home Assistant's voice services."""

import asyncio
from contextlib import aclosing, suppress

import anyio
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_read_event
from wyoming.info import Describe
from wyoming.ping import Ping, Pong
from wyoming.server import AsyncEventHandler
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeStopped, SynthesizeVoice

from kitten_speech.audio.wav import SAMPLE_BYTES
from kitten_speech.errors import RequestError, SpeechError
from kitten_speech.server import connections, delivery, wyoming_voices
from kitten_speech.server.arriving import ArrivingText
from kitten_speech.server.failures import JobCancelled, Stopping, message_of, status_of, type_of
from kitten_speech.server.guard import MAX_BODY_BYTES
from kitten_speech.server.service import Service

CHANNELS = 1
NOT_AN_EVENT = "this is not an event of the Wyoming protocol. Each starts with one line of JSON that has a type."
TOO_LARGE = f"the event is too large. Allowed: {MAX_BODY_BYTES} bytes."


def wyoming_protocol(service: Service, connection: connections.Connection) -> asyncio.Protocol:
    reader = _EventReader(MAX_BODY_BYTES)

    async def serve_client(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.CancelledError):  # the client left, or the server has stopped
            await _Client(service, connection, reader, writer).run()

    return asyncio.StreamReaderProtocol(reader, serve_client)


class _EventReader(asyncio.StreamReader):
    """The library would read an event of any length, and takes a bad one for the end of the connection."""

    _has_ended = False

    async def read_event(self) -> Event | None:
        """Return the next event, or None at the end. Raises RequestError for a bad one."""
        event = await async_read_event(self)
        if not self._has_ended and not (event and isinstance(event.type, str)):
            raise RequestError(NOT_AN_EVENT)
        return event

    async def readline(self) -> bytes:
        try:
            line = await super().readline()
        except ValueError:
            raise RequestError(TOO_LARGE) from None
        self._has_ended = not line
        return line

    async def readexactly(self, n: int) -> bytes:
        if n > MAX_BODY_BYTES:
            raise RequestError(TOO_LARGE)
        return await super().readexactly(n)


class _Client(AsyncEventHandler):
    """One connection. It reads while it speaks, so that it gets more text, and notices a client that leaves."""

    reader: _EventReader

    def __init__(
        self,
        service: Service,
        connection: connections.Connection,
        reader: _EventReader,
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
            while event := await self.reader.read_event():
                self._connection.expect_text()
                await self.handle_event(event)
                await anyio.lowlevel.checkpoint()  # thousands of events may have come at once
        except SpeechError as error:
            await self._send_error(error)
        except (LookupError, TypeError, AttributeError, RecursionError):
            await self._send_error(RequestError(NOT_AN_EVENT))
        finally:
            if self._text:
                self._text.abort(JobCancelled("the client left."))
            self.writer.close()

    async def handle_event(self, event: Event) -> bool:
        """Act on an event. Raises SpeechError for a request that is refused, which ends the connection."""
        if Describe.is_type(event.type):
            await self._send(wyoming_voices.info(self._service))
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
        fields = wyoming_voices.model_and_voice(self._service, voice) | {"response_format": "pcm"}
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
