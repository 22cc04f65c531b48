"""Every command, flag, option, route, header and API name of commit bcd6652 is still there."""

import asyncio
import json
from pathlib import Path

import pytest
from mcp import Client
from release import surface
from support import SHORT

from kitten_speech.engines import catalog

DATA = Path(__file__).parent / "data"
RELEASED = json.loads((DATA / "surface.json").read_bytes()) | json.loads((DATA / "wire.json").read_bytes())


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


@pytest.mark.parametrize("model", [entry.name for entry in catalog.entries()])
def test_every_model_takes_all_the_options_at_their_defaults(model):
    defaults = RELEASED["options"] | {"model": model}
    parsed = catalog.parse_options(defaults).model_dump()
    assert parsed == catalog.parse_options({"model": model}).model_dump()
    assert all(parsed.get(name, value) == value for name, value in defaults.items())


@pytest.mark.parametrize("route", RELEASED["routes"])
def test_a_route_answers(server, route):
    method, path = route.split()
    reply = server.http.request(method, path.format(model="piper", name="nothing"))
    assert reply.status_code < 500
    assert reply.status_code != 405
    assert "Not Found" not in reply.text  # the router's words; a route that lacks the thing names it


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
