"""Clients that stop reading, folders that vanish, and signals."""

import asyncio
import contextlib
import json
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import Client
from serving import http_request, send_only, serving
from support import HOLD, wait_for

pytestmark = pytest.mark.slow

HELD = {"input": HOLD}
TEN_MINUTES = {"input": "Hi " + "[pause:60s] " * 10, "response_format": "wav"}


def test_it_outlasts_clients_that_stop_reading_a_cleaner_and_an_endless_idle_time(small_models, hi, tmp_path):
    arguments = ["--model", "piper", "--weights", small_models, "--threads", 2, "--idle", 9999999999]
    (folder := tmp_path / "server").mkdir()
    with serving(*arguments, folder=folder, patience_s=2) as server, contextlib.ExitStack() as connections:
        assert server.speak().content == server.speak().content == hi
        assert [path.name for path in folder.rglob("*espeak*")] == []

        wait_for(lambda: not server.jobs())  # a job's folder outlasts its reply by a moment
        memory, files, peak = server.process.memory_info().rss, server.process.num_fds(), 0
        for _ in range(12):
            connections.enter_context(send_only(server.port, http_request("/v1/audio/speech", TEN_MINUTES)))
        wait_for(server.jobs)
        while server.jobs():
            peak = max(peak, server.process.memory_info().rss)
            time.sleep(0.05)
        assert peak < 1.1 * memory
        wait_for(lambda: server.process.num_fds() <= files)

        [root] = folder.glob("kitten-speech-jobs-*")
        shutil.rmtree(root)
        assert (server.speak().content, server.http.get("/health").status_code) == (hi, 200)


def test_sigterm_lets_a_short_request_finish_and_ends_the_others_each_in_its_own_form(small_models):
    async def over_mcp():
        async with Client(f"{server.url}/mcp") as client:
            return (await client.call_tool("synthesize_speech", HELD)).structured_content["error"]

    arguments = ["--model", "piper", "--weights", small_models, "--concurrency", 8, "--wyoming-port", 0]
    with (
        serving(*arguments, patience_s=4, holding=True) as server,
        ThreadPoolExecutor(8) as pool,
        contextlib.ExitStack() as stack,
    ):
        server.speak()
        stack.enter_context(send_only(server.port, http_request("/v1/audio/speech", HELD)[:-5]))
        short, long = (
            stack.enter_context(server.websocket(response_format="pcm", word_timestamps=True)) for _ in range(2)
        )
        short.send("input.text", text="Hi.")
        long.send("input.text", text="Never ended")
        wyoming = stack.enter_context(socket.create_connection(("127.0.0.1", server.wyoming_port), 30))
        wyoming.sendall(b'{"type": "synthesize-start"}\n')
        # Its first audio sends the headers. Before those, a stream would end as a whole file does.
        stream = stack.enter_context(
            server.http.stream("POST", "/v1/audio/speech", json=HELD | {"stream_format": "sse"})
        )
        whole, events = pool.submit(server.speak, **HELD), pool.submit(stream.read)
        tool = pool.submit(asyncio.run, over_mcp())
        wait_for(lambda: server.metric("pending") == 3, 30)

        server.process.terminate()
        wait_for(lambda: server.http.get("/health").status_code == 503)
        assert server.speak().status_code == 503
        short.send("input.done")
        assert short.until("session.done")[0]["type"] == "audio.start"

        assert (whole.result().status_code, whole.result().json()["error"]["type"]) == (503, "service_unavailable")
        assert json.loads(events.result().split(b"data: ")[-1])["type"] == "error"
        assert "stopping" in tool.result() and "stopping" in long.until("error")[-1]["message"]
        assert b"stopping" in wyoming.makefile("rb").read()
        assert server.process.wait(10) == 0
