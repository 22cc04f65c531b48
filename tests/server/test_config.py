"""Which tools of a LocalRouter config the server offers."""

import json
import sys

import pytest
from support import PROJECT, WORKER

from kitten_speech.errors import LoadError
from kitten_speech.server.tools import configured_tools

OURS = {"id": "ours", "kind": "speech", "weights": "weights", "cmd": WORKER}


@pytest.fixture
def served(tmp_path):
    def served(*tools, default=None):
        (tmp_path / "config.json").write_text(json.dumps({"defaults": {"text_to_speech": default}, "tools": tools}))
        return {entry.id: entry for entry, _ in configured_tools(tmp_path / "config.json", None)}

    return served


def test_other_workers_tools_are_skipped_and_named(served, tmp_path, caplog):
    (tmp_path / "kitten_worker.py").write_text("import kittenml")
    others = [
        {"id": "fishaudio/drama-3", "cmd": [sys.executable, "/opt/drama3/worker.py"], "options": {"voices": ["Ann"]}},
        {"id": "kitten-tts-2", "cmd": [sys.executable, str(tmp_path / "kitten_worker.py")], "weights": "weights"},
        {"id": "tone", "engine": "testpattern"},
        {"id": "proxy", "cmd": ["python3", "proxy.py"], "options": {"model": "kokoro"}},
        {"id": "native", "cmd": ["/usr/bin/tts"], "weights": "weights", "options": {"model": "theirs"}},
    ]
    assert list(served(*others, {"id": "whisper", "kind": "transcription"}, OURS, default=others[0]["id"])) == ["ours"]
    assert caplog.messages == [
        *(f"Skipping the tool {tool['id']!r}: it is another worker's." for tool in others),
        "The default is ours, in the place of 'fishaudio/drama-3'.",
    ]
    with pytest.raises(LoadError, match="no enabled tool that runs this project's worker"):
        served(*others)


@pytest.mark.parametrize(
    "keys",
    [
        {"cmd": ["/other/python", "-m", "kitten_speech.worker.main"]},
        {"cmd": ["docker", "run", "-i", "image", "python", "/inside/kitten_worker.py"]},
        {"cmd": ["/opt/start.sh"], "id": "Kitten-wrapped"},
        {"cmd": ["/opt/start.sh"], "options": {"model": "piper"}},
    ],
)
def test_our_worker_is_known_behind_a_wrapper(served, keys):
    assert len(served(OURS | keys)) == 1


@pytest.mark.parametrize(
    ("keys", "default", "error"),
    [
        ({"options": {"lm_decod": "eager"}}, None, "Did you mean lm_decode"),
        ({"residency": "never"}, None, "residency: must be 'always'"),
        ({}, "nobody", "a default that is one of them"),
    ],
)
def test_a_mistake_in_a_tool_of_ours_is_still_refused(served, keys, default, error):
    with pytest.raises(LoadError, match=error):
        served(OURS | keys, default=default)


def test_residency_overrides_keep_loaded_and_a_disabled_default_gives_way(served):
    residencies = ("disabled", "always", "call", "on_demand", None)
    tools = [OURS | {"id": str(each), "residency": each, "keep_loaded": each != "always"} for each in residencies]
    kept = [(name, entry.keep_loaded) for name, entry in served(*tools, default="disabled").items()]
    assert kept == [("always", True), ("call", False), ("on_demand", False), ("None", True)]


def test_the_example_config_is_served_whole(served):
    tools = json.loads((PROJECT / "config.example.json").read_bytes())["tools"]
    assert list(served(*tools)) == [tool["id"] for tool in tools]
    assert {(tool["license"]["notice"], tool["lane"]) for tool in tools} == {("Powered by Stellon Labs", "main")}
