"""The worker's loop as LocalRouter drives it: one command at a time, and one final reply to each."""

import signal

from kitten_speech.core.job import Cancelled, Job
from kitten_speech.errors import DeviceLost, LoadError, RequestError, quoted
from kitten_speech.models.loaded import LoadedModel
from kitten_speech.worker import commands, lifecycle
from kitten_speech.worker.protocol import Channel, Message, failure


class SerialWorker:
    def __init__(self, channel: Channel, entry: str | None) -> None:
        """`entry` is the tool's config entry, as JSON."""
        self._channel = channel
        self._entry = entry
        self._loaded: LoadedModel | None = None
        self._job = Job()

    def serve(self) -> LoadedModel | None:
        """Answer commands until `exit`. Returns early with the model if its option `concurrency` is above 1."""
        # A signal that comes between two jobs reaches the finished one, and so does nothing.
        signal.signal(signal.SIGUSR1, lambda number, frame: self._job.cancel())
        for command in self._channel.commands():
            try:
                reply = self.run(command)
            except DeviceLost as error:
                self._channel.send(failure(error))
                lifecycle.leave(str(error))
            except (Exception, Cancelled) as error:
                reply = failure(error)
                if isinstance(error, Cancelled) and self._loaded:
                    self._loaded.wait_until_idle()  # an engine that is stuck must not answer, so that it is killed
            self._channel.send(reply)
            if self._loaded and self._loaded.options.concurrency > 1:
                return self._loaded
        return None

    def run(self, command: Message) -> Message:
        if command.get("op") == "load":
            if self._loaded is not None:
                raise RequestError("the model is loaded already. Allowed: generate, exit.")
            self._loaded = commands.load(self._entry)
            return commands.load_reply()
        if command.get("op") == "generate":
            self._job = Job(lambda done, total: self._channel.send(commands.progress(done, total)))
            if self._loaded is None:
                raise LoadError("the model is not loaded. Send load first.")
            return commands.generate(self._loaded, command, self._job, self._channel.send)
        raise RequestError(f"unknown op {quoted(command.get('op'))}. Allowed: load, generate, exit.")
