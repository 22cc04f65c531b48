"""Runs the command in the tests' own process, which is quicker than a new one and lets a test plant a fault."""

import contextlib
import io
import os
import re
import signal
import sys
from dataclasses import dataclass
from unittest import mock

from kitten_speech.cli import main
from kitten_speech.models.loaded import LoadedModel
from kitten_speech.pipeline.utterance import Utterance


@dataclass
class Outcome:
    status: int
    err: str

    @property
    def counts(self):
        """How many rows or parts were spoken, and how many were up to date."""
        assert self.status == 0, self.err
        return tuple(map(int, re.search(r"(\d+) spoken, (\d+) up to date", self.err).groups()))


class Commands:
    """Runs commands in `folder`, with Piper unless they name another model."""

    def __init__(self, folder, weights):
        self.folder, self.weights = folder, weights

    def __call__(self, *arguments):
        model = [] if "--model" in arguments else ["--model", "piper"]
        return run_here(*arguments, *model, "--weights", self.weights, "--threads", 1, cwd=self.folder)

    def refusal(self, *arguments):
        """Return the message of a command that must be refused before a model loads, with every file as it was."""
        before = contents(self.folder)
        with mock.patch.object(LoadedModel, "__init__", side_effect=AssertionError("a model was loaded")):
            done = self(*arguments)
        assert done.status == 2, done.err
        assert contents(self.folder) == before
        return done.err


def run_here(*arguments, cwd):
    with (
        contextlib.chdir(cwd),
        contextlib.redirect_stderr(err := io.StringIO()),
        contextlib.redirect_stdout(err),
        mock.patch.object(sys, "argv", ["kitten-speech", *map(str, arguments)]),
        mock.patch.object(signal, "signal"),
    ):
        try:
            main()
        except SystemExit as stop:
            return Outcome(stop.code, err.getvalue())


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def names(folder, pattern="[!.]*"):
    return sorted(path.name for path in folder.glob(pattern))


@contextlib.contextmanager
def killed_after_writing(name):
    """Stop the command at the moment when the file of this name has appeared."""

    def replace(source, target, replace=os.replace):
        replace(source, target)
        if os.path.basename(target) == name:  # noqa: PTH119
            sys.exit(137)

    with mock.patch.object(os, "replace", replace):
        yield


@contextlib.contextmanager
def cut_short(text, times):
    """Make a token budget cut the first takes of this text. Yields the seeds of all its takes."""
    seeds = []

    def finish_reason(utterance):
        if utterance.request.input != text:
            return "stop"
        seeds.append(utterance.request.seed)
        return "length" if len(seeds) <= times else "stop"

    with mock.patch.object(Utterance, "finish_reason", property(finish_reason)):
        yield seeds
