"""The server's own errors, and OpenAI's form for any error."""

from typing import Any

from starlette.responses import JSONResponse

from kitten_speech.errors import LoadError, RequestError, SpeechError


class JobCancelled(SpeechError):
    pass


class Busy(SpeechError):
    pass


class NotFound(SpeechError):
    pass


class Stopping(SpeechError):
    def __init__(self) -> None:
        super().__init__("the server is stopping. Send the request again when it is back.")


STATUSES = {RequestError: 400, NotFound: 404, JobCancelled: 409, Busy: 429, LoadError: 503, Stopping: 503}
TYPES = {401: "authentication_error", 409: "cancelled", 429: "rate_limit_error", 503: "service_unavailable"}
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 429: {"Retry-After": "1"}}


def status_of(error: Exception) -> int:
    return next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 500)


def type_of(status: int) -> str:
    return TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")


def message_of(error: Exception) -> str:
    """Return the message for a client. A bug's own words are for the log, since they may quote anything."""
    message = str(error) if isinstance(error, SpeechError) else f"the server failed ({type(error).__name__})."
    return message.encode(errors="replace").decode()


def error_fields(error: Exception) -> dict[str, Any]:
    return {"message": message_of(error), "type": type_of(status_of(error)), "param": None, "code": None}


def error_response(status: int, message: str, code: str | None = None) -> JSONResponse:
    error: dict[str, Any] = {"message": message, "type": type_of(status), "param": None, "code": code}
    return JSONResponse({"error": error}, status, HEADERS.get(status))
