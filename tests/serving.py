"""A real `kitten-speech serve`, for tests."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2
import openai
import psutil
from support import CLI, wait_for
from websockets.sync.client import connect

# The command, with less patience for clients that do not read, and for open requests when it stops.
IMPATIENT = """
from kitten_speech.cli import main
from kitten_speech.server import delivery, listening
delivery.READ_PATIENCE_S = listening.FINISH_S = {}
main()
"""


class Connection:
    """A client of the WebSocket."""

    def __init__(self, socket):
        self.socket = socket

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def say(self, text):
        self.send("input.text", text=text)
        self.send("input.done")

    def until(self, kind):
        messages = []
        while kind not in kinds(messages[-1:]):
            message = self.socket.recv(60)
            messages.append(message if isinstance(message, bytes) else json.loads(message))
        return messages


def kinds(messages):
    return [message["type"] for message in messages if isinstance(message, dict)]


def audio_of(messages):
    return b"".join(message for message in messages if isinstance(message, bytes))


class Server:
    def __init__(self, process, folder):
        self.process, self.folder = psutil.Process(process.pid), folder
        wait_for(lambda: "Serving" in self.log() or process.poll() is not None, 60)
        self.url = re.search(r"at (http://\S+)/", self.log())[1]
        self.http = httpx2.Client(base_url=self.url, timeout=120, trust_env=False)
        self.openai = openai.OpenAI(base_url=f"{self.url}/v1", api_key="none", max_retries=0, http_client=self.http)

    def log(self):
        return (self.folder / "log").read_text()

    def speak(self, **fields):
        return self.http.post("/v1/audio/speech", json={"input": "Hi.", "seed": 1, "response_format": "pcm"} | fields)

    @property
    def wyoming_port(self):
        return int(re.search(r"tcp://\S+:(\d+)", self.log())[1])

    @contextlib.contextmanager
    def websocket(self, headers=None, **config):
        url = self.url.replace("http", "ws", 1) + "/v1/audio/speech/stream"
        with connect(url, additional_headers=headers, proxy=None, max_size=None) as socket:
            connection = Connection(socket)
            connection.send("session.config", **config)
            yield connection

    def jobs(self):
        return list(self.folder.glob("kitten-speech-jobs-*/*"))

    def workers(self):
        return self.process.children(recursive=True)

    def metric(self, name):
        return sum(map(float, re.findall(rf"^kitten_speech_{name}.* (\S+)$", self.http.get("/metrics").text, re.M)))


@contextlib.contextmanager
def serving(*arguments, folder=None, patience_s=None, command=CLI):
    with tempfile.TemporaryDirectory() as own, (Path(folder or own) / "log").open("w") as log:
        program = [command] if patience_s is None else [sys.executable, "-c", IMPATIENT.format(patience_s)]
        command, folder = [*program, "serve", "--port", "0", *map(str, arguments)], Path(folder or own)
        with subprocess.Popen(command, stderr=log, stdout=log, env=os.environ | {"TMPDIR": str(folder)}) as process:
            try:
                server = Server(process, folder)
                yield server
            finally:
                process.terminate()
        assert "Traceback" not in server.log(), server.log()
        assert process.returncode == -9 or not list(folder.glob("kitten-speech-jobs-*"))
