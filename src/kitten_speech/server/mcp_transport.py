"""Lets a large MCP result reach the official client, which refuses a server-sent event of over 1 MiB."""

import re

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_EVENT_BYTES = 1_000_000
EVENT_DATA = re.compile(rb"^data: (\S[^\r\n]*)", re.MULTILINE)


class LargeEventsAsJson:
    """MCP lets a server answer a POST with either events or JSON. This holds the headers back until it knows which."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"] != "/mcp":
            await self._app(scope, receive, send)
            return
        held: list[Message] = []  # the start of a stream of events, until its first data
        answered = False

        async def choosing_send(message: Message) -> None:
            nonlocal answered
            if answered:
                return
            if not held and not _starts_events(message):
                await send(message)
                return
            held.append(message)
            data = EVENT_DATA.search(message.get("body", b""))
            if data and len(data[1]) > MAX_EVENT_BYTES:
                answered = True
                await _as_json(held[0], data[1])(scope, receive, send)
            elif data or (message["type"] == "http.response.body" and not message.get("more_body")):
                while held:
                    await send(held.pop(0))

        await self._app(scope, receive, choosing_send)


def _starts_events(message: Message) -> bool:
    return Headers(raw=message.get("headers", [])).get("content-type", "").startswith("text/event-stream")


def _as_json(start: Message, body: bytes) -> Response:
    headers = {name: value for name, value in Headers(raw=start["headers"]).items() if name != "content-type"}
    return Response(body, start["status"], headers, "application/json")
