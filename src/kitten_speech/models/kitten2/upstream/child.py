"""Runs a function in a short-lived process, because an import stays in memory for good.

kittenml and transformers take 370 MB, and the tuned CPU path needs them only to make a voice and to fill its cache.
"""

import json
import os
import pickle
import select
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar, cast

from kitten_speech.core.job import Poll
from kitten_speech.errors import SpeechError

T = TypeVar("T")
POLL_S = 0.05
# By default glibc raises this limit as it goes, and then keeps freed tensors of up to 32 MB in its heap.
RETURN_LARGE_BLOCKS = {"MALLOC_MMAP_THRESHOLD_": str(128 << 10)}
# Not multiprocessing, which would run the user's main script again.
# The signals of Ctrl-C and of a cancel may reach the parent's whole process group, and are the parent's to act on.
START = f"""
import json, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGUSR1, signal.SIG_IGN)
sys.path[:] = json.loads(sys.argv[1])
import {__name__} as child
child.serve()
"""
_shared: ContextVar["_Child | None"] = ContextVar("shared", default=None)


def available() -> bool:
    """Tell whether a child can be started. False in a frozen or embedding program, whose executable is not a Python."""
    return not getattr(sys, "frozen", False) and Path(sys.executable or "").name.startswith("python")


def call(function: Callable[[], T], poll: Poll) -> T:
    """Call `function` in the child.

    `function` and its result must be picklable. If `poll` raises, the process is killed.
    """
    with shared() as child:
        return cast(T, child.call(function, poll))


@contextmanager
def shared() -> Iterator["_Child"]:
    """Let the calls inside this block use one process, and so wait for its imports once. The first call starts it."""
    if outer := _shared.get():
        yield outer
        return
    child = _Child()
    token = _shared.set(child)
    try:
        yield child
    finally:
        _shared.reset(token)
        child.kill()


class _Child:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[[], Any], poll: Poll) -> Any:
        if self._process is None:
            isolation = "-I" if sys.flags.isolated else "-P"  # either keeps the working folder off the path
            command = [sys.executable, isolation, "-c", START, json.dumps([str(entry) for entry in sys.path])]
            environment = RETURN_LARGE_BLOCKS | os.environ
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None and replies is not None
        reply_ready = select.poll()
        reply_ready.register(replies, select.POLLIN)
        try:
            pickle.dump(function, requests)
            requests.flush()
            while not reply_ready.poll(POLL_S * 1000):
                poll()
            result, error = pickle.load(replies)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise SpeechError("the process that prepares voices has died, perhaps for lack of memory.") from None
        if error is not None:
            raise error
        return result

    def kill(self) -> None:
        if self._process is not None:
            with suppress(BrokenPipeError), self._process:  # closes the pipes, and waits
                self._process.kill()


def serve() -> None:
    """Answer calls in the child, until it is killed or its parent has gone."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not pass for a reply
    while requests.peek(1):
        reply: tuple[Any, Exception | None]
        try:
            reply = pickle.load(requests)(), None
        except SpeechError as error:
            reply = None, error
        except Exception as error:  # as text, since not every exception can be unpickled
            reply = None, RuntimeError(f"{type(error).__name__}: {error}")
        pickle.dump(reply, replies)
        replies.flush()
