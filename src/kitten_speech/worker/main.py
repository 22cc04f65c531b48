"""The worker's loop: one command a line, one final reply a command."""

import contextlib
import os
import signal
import traceback
from typing import NoReturn

from kitten_speech.errors import SpeechError
from kitten_speech.job import Cancelled
from kitten_speech.worker import lifecycle
from kitten_speech.worker.protocol import Channel, failure


def main() -> NoReturn:
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # by default it kills
    channel = lifecycle.claim_pipes()
    lifecycle.go_offline()
    lifecycle.follow_parent()
    with contextlib.suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        _serve(channel)
    lifecycle.leave()


def _serve(channel: Channel) -> None:
    from kitten_speech.worker.commands import Worker  # only now: an import may print, or read the environment

    worker = Worker(os.environ.get("LOCALROUTER_TOOL"), channel.send)
    signal.signal(signal.SIGUSR1, lambda number, frame: worker.cancel())
    while True:
        try:
            command = channel.receive()
        except SpeechError as error:
            channel.send(failure(error))
            continue
        if command.get("op") == "exit":
            return
        try:
            reply = worker.run(command)
        except Cancelled:
            reply = {"ok": False, "error": "cancelled", "type": "cancelled"}
        except Exception as error:
            if not isinstance(error, SpeechError):
                traceback.print_exc()
            reply = failure(error)
        channel.send(reply)


if __name__ == "__main__":
    main()
