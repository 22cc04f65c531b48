"""The lines of LocalRouter's worker protocol."""

import json
import threading
import traceback
from collections.abc import Iterator
from typing import Any, BinaryIO

from kitten_speech.core.job import Cancelled
from kitten_speech.errors import DeviceLost, LoadError, NothingToSpeak, RequestError, SpeechError

MAX_LINE_BYTES = 1 << 20
MAX_ERROR_CHARS = 4000
NOTHING_TO_SPEAK = "nothing_to_speak"  # the `code` of that failure

WORDS = "speech.words.json"  # a job's file of word times

Message = dict[str, Any]


class Channel:
    """The worker's end of its two pipes. Any thread may send."""

    def __init__(self, source: BinaryIO, sink: BinaryIO) -> None:
        self._source, self._sink = source, sink
        self._sending = threading.Lock()

    def commands(self) -> Iterator[Message]:
        """Each command up to `exit` or the end of the input. A bad line is answered here."""
        while True:
            try:
                command = self._receive()
            except EOFError:
                return
            except RequestError as error:
                self.send(failure(error))
                continue
            if command.get("op") == "exit":
                return
            yield command

    def _receive(self) -> Message:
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
        with self._sending:
            self._sink.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
            self._sink.flush()


def failure(error: BaseException) -> Message:
    """The reply for an error. The daemon turns its type into a status: 400, 409, 503, or else 500."""
    if isinstance(error, Cancelled):
        return {"ok": False, "error": "cancelled", "type": "cancelled"}
    kind = "server_error"
    if isinstance(error, RequestError):
        kind = "invalid_request_error"
    elif isinstance(error, LoadError | DeviceLost):
        kind = "service_unavailable"
    text = str(error)
    if not isinstance(error, SpeechError):
        traceback.print_exception(error)
        text = f"{type(error).__name__}: {error}"
    # A lone surrogate, as from an undecodable path, would make the daemon skip the line.
    reply = {"ok": False, "error": text[:MAX_ERROR_CHARS].encode(errors="replace").decode(), "type": kind}
    if isinstance(error, DeviceLost):
        reply["exiting"] = True
    if isinstance(error, NothingToSpeak):
        reply["code"] = NOTHING_TO_SPEAK
    return reply
