"""The lines of LocalRouter's worker protocol."""

import json
from typing import Any, BinaryIO

from kitten_speech.errors import LoadError, RequestError, SpeechError

MAX_LINE_BYTES = 1 << 20
MAX_ERROR_CHARS = 4000

Message = dict[str, Any]


class Channel:
    def __init__(self, source: BinaryIO, sink: BinaryIO) -> None:
        self._source, self._sink = source, sink

    def receive(self) -> Message:
        """The next line's object. A bad line is consumed whole and raises RequestError; the end raises EOFError."""
        line = self._source.readline(MAX_LINE_BYTES + 1)
        if not line:
            raise EOFError
        if len(line) > MAX_LINE_BYTES and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                line = self._source.readline(MAX_LINE_BYTES)
            raise RequestError(f"the line is too long. Allowed: {MAX_LINE_BYTES} bytes.")
        try:
            message = json.loads(line.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise RequestError(f"the line is not JSON in UTF-8: {error}.") from None
        if not isinstance(message, dict):
            raise RequestError("the line is not a JSON object.")
        return message

    def send(self, message: Message) -> None:
        self._sink.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
        self._sink.flush()


def failure(error: Exception) -> Message:
    """The daemon turns these types into 400, 503 and 500."""
    kind = "server_error"
    if isinstance(error, RequestError):
        kind = "invalid_request_error"
    elif isinstance(error, LoadError):
        kind = "service_unavailable"
    text = str(error) if isinstance(error, SpeechError) else f"{type(error).__name__}: {error}"
    # A lone surrogate, as from an undecodable path, would make the daemon skip the line.
    return {"ok": False, "error": text[:MAX_ERROR_CHARS].encode(errors="replace").decode(), "type": kind}
