"""Voices of Piper's catalog, from a local hub."""

import hashlib
import json

import pytest
from mock_hub import Hub
from support import run_cli

BASE = "/rhasspy/piper-voices/resolve"
GERMAN, CHINESE = "de_DE-test-medium", "zh_CN-test-medium"


@pytest.fixture
def hub(small_models, tmp_path):
    """Its voices are the default one's network under other names, and the cache has the default one."""
    [network] = small_models.rglob("en_US-ljspeech-medium.onnx")
    weights, config = network.read_bytes(), json.loads(network.with_suffix(".onnx.json").read_bytes())
    changes = {GERMAN: {"espeak": {"voice": "de"}}, CHINESE: {"phoneme_type": "pinyin"}}
    served, voices = {}, {}
    for name, change in changes.items():
        files = {f"x/{name}.onnx": weights, f"x/{name}.onnx.json": json.dumps(config | change).encode()}
        facts = {
            path: {"size_bytes": len(data), "md5_digest": hashlib.md5(data).hexdigest()} for path, data in files.items()
        }
        voices[name] = {"language": {"family": name[:2]}, "files": facts}
        served |= {f"{BASE}/{'c' * 40}/{path}": data for path, data in files.items()}
    served |= {f"{BASE}/{revision}/voices.json": json.dumps(voices).encode() for revision in ("main", "c" * 40)}
    (tmp_path / "kitten-speech/weights/piper").mkdir(parents=True)
    for file in (network, network.with_suffix(".onnx.json")):
        link = tmp_path / "kitten-speech/weights" / file.relative_to(small_models)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    with Hub(served) as hub:
        env = hub.env | {"XDG_CACHE_HOME": str(tmp_path), "HF_HOME": str(tmp_path / "hub")}
        hub.run = lambda *arguments: run_cli(*arguments, cwd=tmp_path, env=env)
        yield hub


def test_a_voice_is_listed_and_fetched_by_its_name(hub):
    assert f"{GERMAN} piper de (not fetched)" in " ".join(hub.run("voices", "--all").out.split())
    assert hub.run("text", "Es sind 3.", "--voice", GERMAN).out == "Es sind drei.\n"
    assert not any(path.endswith(".onnx") for path, _ in hub.requests)
    assert hub.run("say", "Hallo.", "--voice", GERMAN).returncode == 0
    hub.requests.clear()
    assert hub.run("say", f"Hi. [voice:{GERMAN}] Hallo.", "--model", "piper").returncode == 0
    assert hub.run("text", "Ich 3.", "--voice", GERMAN, "--phonemes").out.startswith("\u026aç d")
    assert hub.requests == []


@pytest.mark.thorough
def test_a_language_fetches_its_voice(hub, tmp_path):
    assert hub.run("text", "Es sind 3.", "--language", "de", "--model", "piper").out == "Es sind drei.\n"
    assert not any(path.endswith(".onnx") for path, _ in hub.requests)
    (tmp_path / "a.md").write_text("---\nlang: de-AT\n---\nAm 3. Mai. [voice:en_US-ljspeech-medium] Hi.")
    done = hub.run("book", "a.md", "--model", "piper")
    assert (done.returncode, f"so its voice is {GERMAN}" in done.err) == (0, True), done.err
    assert "piper has no voice for Polish" in hub.run("say", "Tak.", "--language", "pl").err


def test_a_file_that_is_not_the_catalogs_is_discarded(hub, tmp_path):
    path = f"{BASE}/{'c' * 40}/x/{GERMAN}.onnx"
    hub.files[path] = hub.files[path][::-1]
    done = hub.run("fetch", "--voice", GERMAN)
    assert (done.returncode, "the catalog's hash" in done.err) == (1, True)
    assert [path.name for path in tmp_path.rglob(f"{GERMAN}*")] == [f"{GERMAN}.onnx.json"]


@pytest.mark.parametrize(("voice", "message"), [(CHINESE, "'pinyin'"), ("de_DE-tset-medium", f"Did you mean {GERMAN}")])
def test_a_voice_that_cannot_be_had_costs_no_download(hub, voice, message):
    done = hub.run("say", "Hi.", "--voice", voice)
    assert (done.returncode, message in done.err) == (2, True)
    assert not any(path.endswith(".onnx") for path, _ in hub.requests)
