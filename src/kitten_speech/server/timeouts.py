"""Follows each HTTP request through its connection's stages, and times out a body that stops arriving."""

import time

import anyio
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kitten_speech.server.connections import Connection, Stage

# A body's size has no bearing on its time, so that a large upload on a slow link gets through.
BODY_PATIENCE_S = 20  # at its start
MIN_BODY_BYTES_PER_S = 500  # each of these buys another second
MAX_BODY_PAUSE_S = 60


class RequestTimeouts:
    """Middleware that must be the outermost, so that it sees every request."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        connection: Connection = scope["state"]["connection"]
        if scope["type"] == "websocket":
            connection.expect_request()  # its first message
        else:
            connection.enter(Stage.DOWNLOAD if scope["method"] == "GET" else Stage.WORK)
            receive = _with_body_timeout(receive, connection)
        connection.open_requests += 1  # the next may begin before this one has been cleared away
        try:
            await self._app(scope, receive, send)
        finally:
            connection.open_requests -= 1
            if not connection.open_requests:
                connection.expect_request()


def _with_body_timeout(receive: Receive, connection: Connection) -> Receive:
    stage = connection.stage
    patience_s: float = BODY_PATIENCE_S
    is_complete = False

    async def timed() -> Message:
        nonlocal patience_s, is_complete
        if is_complete:  # the route is watching for its client to leave
            return await receive()
        start = time.monotonic()
        connection.enter(Stage.BODY, patience_s)
        try:
            with anyio.fail_after(patience_s):
                message = await receive()
        except TimeoutError:
            raise HTTPException(
                408, "the body stopped arriving. Check its Content-Length, and send it again."
            ) from None
        finally:
            connection.enter(stage)
        earned_s = len(message.get("body", b"")) / MIN_BODY_BYTES_PER_S
        patience_s = min(patience_s - (time.monotonic() - start) + earned_s, MAX_BODY_PAUSE_S)
        is_complete = not message.get("more_body")
        return message

    return timed
