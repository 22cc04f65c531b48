"""What a caller without the API key can learn."""

import shutil
import subprocess

import pytest
from serving import serving
from support import CLI, PROJECT
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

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
    for route, name in (("/v1/audio/voices", f"kitten/{NAME}"), ("/v1/audio/voices?model=kitten", NAME)):
        *built_in, cloned = locked_server.http.get(route, headers=KEY).json()["voices"]
        assert (cloned["name"], len(built_in)) == (name, 47)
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


@pytest.mark.parametrize("path", ["/v1/realtime", "/v1/audio/speech/stream"])
def test_a_browser_sends_the_key_as_a_subprotocol(locked_server, path):
    def chosen(*offered):
        with connect(
            locked_server.url.replace("http", "ws") + path, subprotocols=offered or None, proxy=None
        ) as socket:
            return socket.subprotocol

    key = "openai-insecure-api-key.sesame"
    assert [chosen("realtime", key), chosen(key), chosen(key.replace("m", "%6D"), "realtime")] == [
        "realtime",
        key,
        "realtime",
    ]
    for offered in ([], ["realtime"], ["sesame"], ["realtime", key[:-1]], ["openai-insecure-api-key."]):
        with pytest.raises(InvalidStatus, match="401"):
            chosen(*offered)


def test_with_a_key_wyoming_needs_its_waiver_on_loopback_too(tmp_path):
    command = [CLI, "serve", "--port", "0", "--wyoming-port", "0", "--api-key", "k", "--config", tmp_path / "none"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert (refused.returncode, "--wyoming-no-key" in refused.stderr) == (2, True)
    waived = subprocess.run([*command, "--wyoming-no-key"], capture_output=True, text=True)
    assert str(tmp_path / "none") in waived.stderr  # it got as far as the config
