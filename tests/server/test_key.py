"""What a caller without the API key can learn."""

import shutil
import subprocess

import pytest
from serving import serving
from support import CLI, PROJECT

from kitten_speech.voices import library

NAME = "Grandmother"
VOICE = PROJECT / "tests/release/data/Keeper.safetensors"
KEY = {"Authorization": "Bearer sesame"}
NOT_THE_KEY = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}, {"Authorization": "sesame"}]


@pytest.fixture(scope="module")
def locked_server(tmp_path_factory):
    """Offers Kitten TTS 2, which clones voices. It lists them without its weights."""
    folder = tmp_path_factory.mktemp("locked")
    tools = f'{{"tools": [{{"id": "kitten", "weights": "{folder}", "capabilities": ["voice_clone"]}}]}}'
    (folder / "config.json").write_text(tools)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(folder))
        with serving("--config", folder / "config.json", "--api-key", "sesame") as server:
            server.voice_file = library.folder() / f"{NAME}{library.SUFFIX}"
            server.voice_file.parent.mkdir(parents=True)
            yield server


@pytest.mark.parametrize("headers", NOT_THE_KEY)
def test_only_the_key_lists_cloned_voices(locked_server, headers):
    shutil.copy(VOICE, locked_server.voice_file)
    for route in ("/v1/audio/voices", "/v1/audio/voices?model=kitten"):
        *built_in, cloned = locked_server.http.get(route, headers=KEY).json()["voices"]
        assert (cloned["name"], len(built_in)) == (NAME, 47)
        assert locked_server.http.get(route, headers=headers).json()["voices"] == built_in


def test_no_reply_without_the_key_depends_on_a_cloned_voice(locked_server):
    http = locked_server.http
    paths = [*http.get("/openapi.json").json()["paths"], "/", "/docs", "/openapi.json", "/mcp", "/page/{name}"]

    def replies():
        found = {}
        for path in paths:
            for name in (NAME, NAME[:-1]):  # the second invites "did you mean"
                for method in ("GET", "POST", "DELETE"):
                    fields = {"input": f"[voice:{name}] Hi.", "voice": name, "model": name}
                    for query in ({}, fields):
                        reply = http.request(method, path.format(name=name, model=name), params=query, json=fields)
                        found[method, str(reply.url)] = (reply.status_code, reply.text)
        return found

    locked_server.voice_file.unlink(missing_ok=True)
    without = replies()
    shutil.copy(VOICE, locked_server.voice_file)
    assert replies() == without
    assert {200, 401} <= {status for status, _ in without.values()}


def test_with_a_key_wyoming_needs_its_waiver_on_loopback_too(tmp_path):
    command = [CLI, "serve", "--port", "0", "--wyoming-port", "0", "--api-key", "k", "--config", tmp_path / "none"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert (refused.returncode, "--wyoming-no-key" in refused.stderr) == (2, True)
    waived = subprocess.run([*command, "--wyoming-no-key"], capture_output=True, text=True)
    assert str(tmp_path / "none") in waived.stderr  # it got as far as the config
