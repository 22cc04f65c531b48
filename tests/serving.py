"""A real `kitten-speech serve`, for tests."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2
import openai
import psutil
from support import CLI, HOLDING_WORKER, wait_for
from websockets.sync.client import connect

# Changes to the command: less patience for clients that do not send or read, and for open requests when it stops.
IMPATIENT = """
from kitten_speech.server import connections, delivery, listening, timeouts
delivery.READ_PATIENCE_S = listening.FINISH_S = connections.REQUEST_PATIENCE_S = {0}
timeouts.BODY_PATIENCE_S = timeouts.MAX_BODY_PAUSE_S = {0}
connections.TEXT_PATIENCE_S = 3 * {0}
"""
HOLDING = f"from kitten_speech.worker import client; client.COMMAND = {HOLDING_WORKER}"
MCP_HEADERS = ("Content-Type: application/json", "Accept: application/json, text/event-stream")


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


def http_request(path, fields, *headers):
    """Return the bytes of a POST, for a test that holds the socket itself."""
    body = json.dumps(fields).encode()
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + body


def send_only(port, data):
    client = socket.create_connection(("127.0.0.1", port), 30)
    client.sendall(data)
    return client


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
        usual = {"input": "Hi.", "seed": 1, "response_format": "pcm", "stream": False}
        return self.http.post("/v1/audio/speech", json=usual | fields)

    @property
    def port(self):
        return httpx2.URL(self.url).port

    @property
    def wyoming_port(self):
        return int(re.search(r"tcp://\S+:(\d+)", self.log())[1])

    @contextlib.contextmanager
    def websocket(self, headers=None, **config):
        url = self.url.replace("http", "ws", 1) + "/v1/audio/speech/stream"
        with connect(url, additional_headers=headers, proxy=None, max_size=None) as client:
            connection = Connection(client)
            connection.send("session.config", **config)
            yield connection

    def jobs(self):
        return list(self.folder.glob("kitten-speech-jobs-*/*"))

    @contextlib.contextmanager
    def cancelling_a_job(self):
        """Check that the block starts one job, which then ends as cancelled, and costs no worker and no files."""
        self.speak()
        wait_for(lambda: self.metric("pending") == 0)
        workers, kept = self.workers(), set(self.jobs())  # MCP's results
        ended, cancelled = self.metric("requests_total"), self.metric('requests_total.*status="cancelled"')
        yield
        wait_for(lambda: self.metric("requests_total") > ended and self.metric("pending") == 0, 60)
        assert self.metric("requests_total") == ended + 1, "more than one job ran"
        assert self.metric('requests_total.*status="cancelled"') == cancelled + 1, "it was not cancelled"
        assert self.workers() == workers, "the worker did not stop the job, and was replaced"
        wait_for(lambda: set(self.jobs()) <= kept)

    @contextlib.contextmanager
    def releasing(self):
        """Let the jobs go on that a holding worker has stopped at HOLD."""
        (self.folder / "released").touch()
        try:
            yield
        finally:
            (self.folder / "released").unlink()

    def workers(self):
        return self.process.children(recursive=True)

    def metric(self, name):
        return sum(map(float, re.findall(rf"^kitten_speech_{name}.* (\S+)$", self.http.get("/metrics").text, re.M)))


@contextlib.contextmanager
def serving(*arguments, folder=None, patience_s=None, holding=False, open_files=None, command=CLI):
    with tempfile.TemporaryDirectory() as own, (Path(folder or own) / "log").open("w") as log:
        changes = [HOLDING] if holding else []
        if patience_s:
            changes.append(IMPATIENT.format(patience_s))
        script = "\n".join([*changes, "from kitten_speech.cli import main; main()"])
        program = [sys.executable, "-c", script] if changes else [command]
        if open_files:
            program = ["sh", "-c", f'ulimit -n {open_files} && exec "$@"', "sh", *program]
        command, folder = [*program, "serve", "--port", "0", *map(str, arguments)], Path(folder or own)
        with subprocess.Popen(command, stderr=log, stdout=log, env=os.environ | {"TMPDIR": str(folder)}) as process:
            try:
                server = Server(process, folder)
                yield server
            finally:
                process.terminate()
        assert "Traceback" not in server.log(), server.log()
        assert process.returncode == -9 or not list(folder.glob("kitten-speech-jobs-*"))
