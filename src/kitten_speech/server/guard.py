"""Who may ask, and how much they may send."""

import hmac
import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 128 << 10  # 4096 characters fit even as JSON escapes
MAX_CLIP_BYTES = 48 << 20
# Open WebUI sends no key to the two lists. The page holds nothing, and asks for the key.
OPEN_ROUTES = ("/", "/page.js", "/health", "/v1/audio/voices", "/v1/audio/models")


@dataclass(frozen=True)
class Access:
    key: str | None = None
    names: frozenset[str] = frozenset()  # besides localhost
    any_address: bool = False  # a Host that is an IP address cannot have been rebound


def error_response(status: int, message: str, code: str | None = None) -> JSONResponse:
    """In OpenAI's form."""
    kinds = {401: "authentication_error", 409: "cancelled", 429: "rate_limit_error", 503: "service_unavailable"}
    kind = kinds.get(status, "invalid_request_error" if status < 500 else "server_error")
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
    message = message.encode(errors="replace").decode()
    return JSONResponse({"error": {"message": message, "type": kind, "param": None, "code": code}}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, received = Headers(scope=scope), 0
        limit = MAX_CLIP_BYTES if scope["path"] == "/v1/voices" else MAX_BODY_BYTES
        too_large = f"the body is too large. Allowed: {limit} bytes."
        refusal = self._refusal(scope, headers)
        if not refusal and int(headers.get("content-length", 0)) > limit:
            refusal = error_response(413, too_large)
        if refusal:
            return await refusal(scope, receive, send)

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > limit:
                raise HTTPException(413, too_large)
            return message

        return await self._app(scope, counted, send)

    def _refusal(self, scope: Scope, headers: Headers) -> JSONResponse | None:
        if self._access.key:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            right = scheme.lower() == "bearer" and hmac.compare_digest(
                token.encode("latin-1"), self._access.key.encode()
            )
            if right or (scope["method"] == "GET" and scope["path"] in OPEN_ROUTES):
                return None
            return error_response(401, "this server needs its API key, as a bearer token.", "invalid_api_key")
        # Without a key, any page in the user's browser could reach this server, directly or by rebinding its name.
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._known(host):
            return error_response(403, "this Host is not the server's. Start it with --allow-host or --api-key.")
        if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
            return error_response(403, "pages from other origins may not use this server without an API key.")
        return None

    def _known(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name == "localhost" or name in self._access.names:
                return True
            return ipaddress.ip_address(name).is_loopback or self._access.any_address
        except ValueError:
            return False
