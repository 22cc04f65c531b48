"""A real `kitten-speech serve`, for tests."""

import contextlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

import httpx2
import openai
import psutil
from support import CLI, wait_for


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

    def jobs(self):
        return list(self.folder.glob("kitten-speech-jobs-*/*"))

    def workers(self):
        return self.process.children(recursive=True)

    def metric(self, name):
        return sum(map(float, re.findall(rf"^kitten_speech_{name}.* (\S+)$", self.http.get("/metrics").text, re.M)))


@contextlib.contextmanager
def serving(*arguments, folder=None):
    with tempfile.TemporaryDirectory() as own, (Path(folder or own) / "log").open("w") as log:
        command, folder = [CLI, "serve", "--port", "0", *map(str, arguments)], Path(folder or own)
        with subprocess.Popen(command, stderr=log, stdout=log, env=os.environ | {"TMPDIR": str(folder)}) as process:
            try:
                server = Server(process, folder)
                yield server
            finally:
                process.terminate()
        assert "Traceback" not in server.log(), server.log()
        assert process.returncode == -9 or not list(folder.glob("kitten-speech-jobs-*"))
