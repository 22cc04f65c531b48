"""Every command, flag, option, route, header and API name of commit bcd6652 is still there."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest
from mcp import Client
from release import surface
from support import SHORT

from kitten_speech.models import catalog
from kitten_speech.voices import library

DATA = Path(__file__).parent / "data"
RELEASED = json.loads((DATA / "surface.json").read_bytes()) | json.loads((DATA / "wire.json").read_bytes())
JSON = "application/json"
CLONE_FORM = {"data": {"name": "Ada", "consent": "true"}, "files": {"file": ("ada.wav", b"RIFF")}}
LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
# For each route: what to send, and the reply's status, media type and some of its content.
EXCHANGES = {
    "DELETE /v1/voices/{name}": ({}, 200, JSON, b'{"id":"Doomed","deleted":true}'),
    "GET /": ({}, 200, "text/html", b"<textarea"),
    "GET /health": ({}, 200, JSON, b'{"status":"ok"}'),
    "GET /metrics": ({}, 200, "text/plain", b'kitten_speech_pending{model="piper"}'),
    "GET /page.js": ({}, 200, "text/javascript", b"import "),
    "GET /v1/audio/models": ({}, 200, JSON, b'{"models":[{"id":"piper"}'),
    "GET /v1/audio/voices": ({}, 200, JSON, b'{"voices":[{"id":"en_US-ljspeech-medium"'),
    "GET /v1/jobs/{name}/audio": ({}, 200, "audio/wav", b"WAVEfmt "),
    "GET /v1/models": ({}, 200, JSON, b'{"object":"list","data":[{"id":"piper"'),
    "GET /v1/models/{model}": ({}, 200, JSON, b'{"id":"piper","object":"model"'),
    "GET /v1/voices": ({}, 200, JSON, b'{"voices":[{"id":"en_US-ljspeech-medium"'),
    "POST /mcp": ({"json": LIST_TOOLS}, 200, JSON, b'"name":"synthesize_speech"'),
    "POST /v1/audio/speech": ({"json": SHORT | {"response_format": "wav"}}, 200, "audio/wav", b"WAVEfmt "),
    "POST /v1/tools/{model}/unload": ({}, 200, JSON, b'{"id":"piper","loaded":false}'),
    # The route gives this refusal only for a form that it has accepted. server/test_http.py clones with the stand-in.
    "POST /v1/voices": (CLONE_FORM, 400, JSON, b"piper does not clone voices"),
}


@pytest.fixture(scope="module")
def commands():
    return surface.command_line()


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_has_its_arguments_flags_and_choices(commands, name):
    old, new = RELEASED["commands"][name], commands[name]
    assert new["arguments"] == old["arguments"]
    for flag, was in old["flags"].items():
        now = new["flags"][flag]
        assert (now["switch"], now["repeatable"]) == (was["switch"], was["repeatable"]), flag
        if now["choices"] is not None:
            assert set(was["choices"]) <= set(now["choices"]), flag


def test_the_python_api_has_its_members_and_parameters():
    current = surface.python_api()
    for name, members in RELEASED["api"].items():
        for member, parameters in members.items():
            assert current[name][member][: len(parameters)] == parameters, f"{name}.{member}"


@pytest.mark.parametrize(("name", "default"), RELEASED["options"].items())
def test_an_option_has_its_default(name, default):
    model = "kitten-nano" if name == "clean_text" else "kitten-tts-2"
    assert getattr(catalog.parse_options({"model": model}), name) == default


@pytest.fixture(scope="module")
def job_id(server):
    call = {"name": "synthesize_speech", "arguments": SHORT}
    reply = server.http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    return reply.json()["result"]["structuredContent"]["job_id"]


@pytest.mark.parametrize("route", RELEASED["routes"])
def test_a_route_answers(server, job_id, route):
    method, path = route.split()
    arguments, status, media_type, content = EXCHANGES[route]
    name = job_id
    if method == "DELETE":
        name = "Doomed"
        library.folder().mkdir(parents=True, exist_ok=True)
        shutil.copy(DATA / "Keeper.safetensors", library.folder() / "Doomed.safetensors")
    reply = server.http.request(method, path.format(model="piper", name=name), **arguments)
    assert (reply.status_code, reply.headers["content-type"].partition(";")[0]) == (status, media_type)
    assert content in reply.content
    assert name not in library.paths()


@pytest.mark.parametrize(
    ("name", "fields"), [("pcm", {}), ("wav", {"response_format": "wav"}), ("stream", {"stream": True})]
)
def test_a_reply_has_its_headers(server, name, fields):
    assert set(RELEASED["headers"][name]) <= set(server.speak(**fields).headers)


def test_the_model_list_has_its_keys(server):
    assert set(RELEASED["model_keys"]) <= set(server.http.get("/v1/models").json()["data"][0])


def test_the_mcp_tools_have_their_arguments(server):
    async def schemas():
        async with Client(f"{server.url}/mcp") as client:
            return {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}

    current = asyncio.run(schemas())
    for name, old in RELEASED["mcp"].items():
        assert set(old["arguments"]) <= set(current[name].get("properties", ()))
        assert current[name].get("required", []) == old["required"]


def test_the_workers_replies_have_exactly_their_keys(ternary_worker, tmp_path):
    assert sorted(ternary_worker.loaded) == RELEASED["load_reply"]
    assert sorted(ternary_worker.generate(SHORT, tmp_path)) == RELEASED["generate_reply"]
