"""The MCP tools, with the official client."""

import asyncio
import base64
import os
import subprocess
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from serving import MCP_HEADERS, http_request, send_only
from support import CLI, ENDLESS, SAMPLED, SHORT, wait_for

from kitten_speech.audio.wav import wav

CALL = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "synthesize_speech", "arguments": ENDLESS},
}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_tools_over_http(server, piper, mode):
    async def use(server):
        async with Client(f"{server.url}/mcp", mode=mode) as client:

            async def call(name, **arguments):
                return (await client.call_tool(name, arguments)).structured_content

            read_only = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
            assert {name for name, is_so in read_only.items() if is_so} == {"list_models", "list_voices", "get_job"}
            assert {name for name, is_so in read_only.items() if not is_so} == {"synthesize_speech", "cancel_job"}
            assert (await call("list_models"))["models"][0]["id"] == "piper"
            voice = (await call("list_voices"))["voices"][0]
            assert (voice["id"], voice["language"]) == ("piper/en_US-ljspeech-medium", "en")

            spoken, expected = (
                await client.call_tool("synthesize_speech", SHORT | {"voice": voice["id"]}),
                wav(piper.speak("Hi.", seed=1).samples, 24000),
            )
            assert base64.b64decode(spoken.content[1].data) == expected
            again = await call("get_job", job_id=spoken.structured_content["job_id"], inline_audio=False)
            assert server.http.get(again["url"]).content == expected
            assert again["absolute_url"] == server.url + again["url"]
            large = await client.call_tool("synthesize_speech", {"input": "Hi. " + "[pause:60s] " * 5})
            assert len(base64.b64decode(large.content[1].data)) > 300 * 48000  # 4096 characters take about 260 s
            assert large.structured_content["seed"] < 2**53

            assert (await call("synthesize_speech", **SHORT, top_k=5, inline_audio=False))["ignored"] == ["top_k"]

            long = await call("synthesize_speech", **ENDLESS, wait=False)
            assert long["status"] in ("queued", "running")
            assert (await call("cancel_job", job_id=long["job_id"]))["status"] == "cancelled"
            for name, arguments, message in (
                ("synthesize_speech", {"input": "A secret.", "voice": "x"}, "unknown voice"),
                ("synthesize_speech", {"input": " "}, "empty"),
                ("synthesize_speech", {"input": ["A secret."]}, "input"),
                ("get_job", {"job_id": "x"}, "no such job"),
            ):
                refused = await client.call_tool(name, arguments)
                assert refused.is_error
                assert message in refused.content[0].text

    asyncio.run(use(server))
    assert "secret" not in server.log()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_call_that_the_client_gives_up_cancels_its_job(server, mode):
    """An older client says so in a notification, and a newer one hangs up."""

    async def give_up():
        async with Client(f"{server.url}/mcp", mode=mode) as client:
            call = asyncio.create_task(client.call_tool("synthesize_speech", ENDLESS))
            await asyncio.to_thread(wait_for, lambda: server.metric("pending") == 1)
            call.cancel()
            await asyncio.to_thread(wait_for, lambda: server.metric("pending") == 0, 60)

    with server.cancelling_a_job():
        asyncio.run(give_up())


def test_a_client_that_leaves_cancels_its_job_and_no_other_client_can(server):
    request = http_request("/mcp", CALL, *MCP_HEADERS, "Mcp-Session-Id: mine")
    with server.cancelling_a_job(), send_only(server.port, request):
        wait_for(lambda: server.metric("pending") == 1)
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": CALL["id"]}}
        assert server.http.post("/mcp", json=cancel, headers={"Mcp-Session-Id": "other"}).status_code == 202
        ask = CALL | {
            "params": {"name": "get_job", "arguments": {"job_id": max(server.jobs(), key=os.path.getctime).name}}
        }
        assert server.http.post("/mcp", json=ask).json()["result"]["structuredContent"]["status"] == "running"


def test_no_stream_or_session_stays_open(server):
    assert server.http.get("/mcp", headers={"Accept": "text/event-stream"}).status_code == 405

    async def listen():
        async with Client(f"{server.url}/mcp") as client, client.listen(tools_list_changed=True):
            pass

    with pytest.RaisesGroup(pytest.RaisesExc(match="not found"), flatten_subgroups=True, allow_unwrapped=True):
        asyncio.run(listen())


@pytest.mark.slow
def test_the_stand_in_over_stdio_speaks_as_the_worker_does(standin, ternary_worker, tmp_path):
    arguments = ["mcp", "--weights", str(standin), "--threads", "2", "--device", "cpu"]

    async def use():
        async with Client(StdioServerParameters(command=str(CLI), args=arguments, env=dict(os.environ))) as client:
            spoken = await client.call_tool("synthesize_speech", SAMPLED["wide"] | {"inline_audio": False})
            assert len(spoken.content) == 1
            return (path := Path(spoken.structured_content["path"])), path.read_bytes()

    ternary_worker.generate(SAMPLED["wide"], tmp_path)
    path, audio = asyncio.run(use())
    assert audio == (tmp_path / "speech.wav").read_bytes()
    assert not path.parent.parent.exists()


def test_sigterm_ends_it_while_its_input_is_open(small_models):
    command = [CLI, "mcp", "--model", "piper", "--weights", small_models]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert process.stdout.readline()
        process.terminate()
        assert process.wait(60) == 0
