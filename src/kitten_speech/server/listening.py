"""The server's sockets, and its orderly end."""

import asyncio
import gc
import ipaddress
import logging
import socket
import time
from collections.abc import Awaitable, Callable
from functools import partial
from types import FrameType
from typing import Any

import anyio
import uvicorn
from starlette.types import ASGIApp

from kitten_speech.errors import RequestError, SpeechError
from kitten_speech.server import delivery
from kitten_speech.server.connections import Connection, Connections, connection_limit
from kitten_speech.server.guard import MAX_REALTIME_BYTES
from kitten_speech.server.repeats import RepeatFilter
from kitten_speech.server.service import Service
from kitten_speech.server.timeouts import RequestTimeouts
from kitten_speech.server.wyoming_protocol import wyoming_protocol

FINISH_S = 7  # for open requests, after a signal. Docker kills after 10
LAST_WORDS_S = 1  # for those that are left to get their errors
BACKLOG = 2048  # connections that the kernel holds until they are accepted
log = logging.getLogger(__name__)


def is_loopback(host: str) -> bool:
    _, address = _resolve(host, 0)
    return ipaddress.ip_address(address[0]).is_loopback


def listen(host: str, port: int, flag: str) -> socket.socket:
    """Open a port, whose options its connections inherit. `flag` is the one that chose it."""
    family, address = _resolve(host, port)
    try:
        listener = socket.create_server(address, family=family, backlog=BACKLOG)
    except OSError as error:
        raise SpeechError(f"cannot listen on {host} port {port}: {error.strerror}. Try another {flag}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio does not, on a socket it is given
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # or a closed connection would wait for ever for its client to read
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(1000 * delivery.READ_PATIENCE_S))
    return listener


def _resolve(host: str, port: int) -> tuple[socket.AddressFamily, Any]:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except UnicodeError:
        raise RequestError(f"{host} is not an address.") from None
    except OSError as error:
        raise SpeechError(f"cannot listen on {host}: {error.strerror}. Try another --host.") from None
    return family, address


class Server(uvicorn.Server):
    """uvicorn, with connections that we accept for it.

    At SIGTERM or Ctrl-C, uvicorn alone would cut WebSockets at once, and cancel requests with a traceback.
    """

    def __init__(
        self, app: ASGIApp, service: Service, listener: socket.socket, wyoming_listener: socket.socket | None
    ) -> None:
        settings = uvicorn.Config(
            RequestTimeouts(app),
            log_level="warning",
            access_log=False,
            ws_max_size=MAX_REALTIME_BYTES,
            ws_per_message_deflate=False,  # audio does not compress
            timeout_graceful_shutdown=1,
        )
        super().__init__(settings)
        self._service = service
        self._listener = listener
        self._wyoming_listener = wyoming_listener
        self._connections = Connections(connection_limit())
        self._tasks: list[asyncio.Task[None]] = []
        self._waiting: anyio.CancelScope | None = None  # for requests or connections to end
        for name in ("uvicorn.error", "asyncio", Connections.__module__):  # these log what a client can repeat at will
            logging.getLogger(name).addFilter(RepeatFilter())

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets=[])
        self._service.start()
        loops = [self._connections.accept(self._listener, self._http_protocol)]
        if self._wyoming_listener:
            loops.append(self._connections.accept(self._wyoming_listener, partial(wyoming_protocol, self._service)))
        self._tasks = [asyncio.create_task(each) for each in loops]

    def _http_protocol(self, connection: Connection) -> asyncio.Protocol:
        """Make uvicorn's protocol, whose requests find their connection in their `state`."""
        protocol: Callable[..., asyncio.Protocol] = self.config.http_protocol_class
        return protocol(config=self.config, server_state=self.server_state, app_state={"connection": connection})

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        service = self._service
        state = self.server_state
        service.accepting = False
        if service.busy:
            log.info("Stopping. Open requests have %d s to finish.", FINISH_S)
        await self._wait(service.wait_until_idle, FINISH_S)
        service.stop()
        last_words_end = time.monotonic() + LAST_WORDS_S
        await self._wait(service.wait_until_idle, LAST_WORDS_S / 2)

        for task in self._tasks:
            task.cancel()
        for connection in list(state.connections):
            connection.shutdown()
        all_closed = partial(self._connections.wait_until, lambda: not state.connections)
        await self._wait(all_closed, last_words_end - time.monotonic())
        self._connections.abort_all()  # their clients neither send nor read
        await asyncio.sleep(0)  # for uvicorn to hear of that
        await service.stop_workers()
        self.force_exit = False  # or uvicorn would leave the app's lifespan open, and then log its traceback
        await super().shutdown()
        gc.freeze()  # or Python would spend up to a second collecting garbage as it exits

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        if self.force_exit:
            asyncio.get_running_loop().call_soon_threadsafe(self._end_the_wait)

    def _end_the_wait(self) -> None:
        if self._waiting:
            self._waiting.cancel()

    async def _wait(self, until: Callable[[], Awaitable[None]], seconds: float) -> None:
        """Wait for at most `seconds`, or until a second Ctrl-C."""
        if not self.force_exit:
            with anyio.move_on_after(seconds) as self._waiting:
                await until()
