"""fetch --revision, and the voices of a checkpoint that is newer than the pinned one."""

import asyncio
import json
import os

import pytest
from mock_hub import Hub, write_pins
from serving import serving
from support import run_cli
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info

from kitten_speech.hub.model_info import RECORD
from kitten_speech.hub.pins import Pins
from kitten_speech.models.kitten2.published import INFO
from kitten_speech.models.kitten2.voice.languages import language_of
from kitten_speech.models.kitten2.weights.checkpoint import DECODER_FILE, DECODER_FOLDER, FOLDER

REPO, COMMIT = "KittenML/kitten-tts-2", "c" * 40
OLD = {"config.json": b"old", "README.md": b"read me", "lm/gone.json": b"{}", "full": b"old" * 500}
NEW_VOICES = {"FrenchTeacher": "167_teacher_fr", "JapaneseGrandma": "201_grandma_ja", "BoredTeenager": "019_bored"}


def served(files):
    return {f"/{REPO}/resolve/{revision}/{name}": files[name] for revision in ("main", COMMIT) for name in files}


def new_files(stem="167_teacher_fr"):
    voices = {"FrenchTeacher": {"reference": f"{stem}.wav", "artifacts": f"{stem}.npz"}}
    others = ["README.md", "lm/config.json", "lm/tokenizer.json", "speaker/model.safetensors"]
    return {name: name.encode() for name in [*others, f"voices/{stem}.wav", f"voices/{stem}.npz"]} | {
        "config.json": json.dumps({"lm_packed": "lm/renamed.safetensors"}).encode(),
        "voices/voices.json": json.dumps(voices).encode(),
        "lm/renamed.safetensors": bytes(range(256)) * 8,
        "full": b"new" * 500,
    }


@pytest.fixture
def hub(tmp_path):
    """Has an old revision and a new one. Its `fetch` runs the command with the old one as the pinned."""
    with Hub(write_pins(tmp_path / "old.json", REPO, FOLDER, OLD, extras=["full"]) | served(new_files())) as hub:
        hub.missing, hub.git_hashes, hub.root = 404, True, tmp_path / "root"
        hub.fetch = lambda *flags: run_cli("fetch", hub.root, "--pins", tmp_path / "old.json", *flags, env=hub.env)
        yield hub


def test_a_revision_is_recorded_and_used_and_the_pinned_one_is_kept(hub):
    assert hub.fetch().returncode == 0
    assert f"uses revision {COMMIT}" in hub.fetch("--revision", "main").err
    folder, pins = hub.root / FOLDER / COMMIT, INFO.pins(hub.root)
    assert pins.sha256 == Pins.read(folder / RECORD).sha256
    assert {file.path: path.read_bytes() for _, file, path in pins.select(hub.root)} | {
        "full": b"new" * 500
    } == new_files()
    assert not (folder / "full").exists() and (hub.root / FOLDER / "config.json").read_bytes() == b"old"

    (folder / "README.md").unlink()
    repaired = run_cli("fetch", hub.root, "--with", "full", env=hub.env)
    assert "Downloaded: 2" in repaired.err and INFO.pins(hub.root).sha256 == pins.sha256
    assert not pins.problems(hub.root, ["full"], "sha256")

    hub.files.clear()
    assert "uses revision" not in hub.fetch("--revision", "default").err
    assert INFO.pins(hub.root).sha256 == INFO.shipped_pins().sha256
    assert hub.fetch("--revision", COMMIT).returncode == 0
    assert INFO.pins(hub.root).sha256 == pins.sha256


@pytest.mark.parametrize(
    ("revision", "faults", "stem", "error"),
    [
        ("nowhere", [], None, "at nowhere (HTTP 404)"),
        ("../../x", [], None, "is not a revision"),
        (COMMIT, [None, "corrupt"], None, "config.json of KittenML/kitten-tts-2 is not what the hub announced"),
        (COMMIT, [], "../../../out", "not in a layout that we can read"),
    ],
)
def test_a_revision_that_cannot_be_had_changes_nothing(hub, revision, faults, stem, error):
    hub.faults = faults
    hub.files |= served(new_files(stem)) if stem else {}
    assert error in hub.fetch("--revision", revision).err
    assert not list(hub.root.rglob(RECORD)) and not list(hub.root.parent.rglob("out*"))


def test_a_folder_with_pins_of_its_own_and_another_model_are_refused(hub, standin):
    assert "Fetch a revision into another" in run_cli("fetch", standin, "--revision", COMMIT, env=hub.env).err
    assert "no other revision" in run_cli("fetch", hub.root, "--model", "piper", "--revision", "main", env=hub.env).err
    assert not hub.requests


@pytest.mark.parametrize(
    ("name", "entry", "language"),
    [
        ("FrenchTeacher", {"reference": "167_teacher_fr.wav"}, "fr"),
        ("PolishNewsAnchor", {"reference": "a.wav"}, "pl"),
        ("Abuela", {"reference": "157_abuela_es.wav"}, "es"),
        ("Narrator", {"reference": "zh_chinese.wav"}, "zh"),
        ("Saoirse", {"reference": "joyful_irish_female.wav"}, "en"),
        ("IrishStoryteller", {"reference": "it.wav"}, "en"),
        ("Frenchie", {"reference": "03_radio_dj.wav"}, "en"),
        ("GermanShepherd", {"reference": "a.wav", "language": "English"}, "en"),
        ("Ana", {"reference": "a.wav", "language": "pt-BR"}, "pt"),
    ],
)
def test_a_voices_language_is_read_from_its_entry(name, entry, language):
    assert language_of(name, entry) == language


@pytest.mark.slow
def test_the_voices_of_a_newer_checkpoint_are_listed_and_speak_their_languages(standin, tmp_path):
    folder, root = standin / FOLDER, tmp_path / "root"
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    voices = {"Bruno": json.loads(files["voices/voices.json"])["Bruno"]}
    for name, stem in NEW_VOICES.items():
        voices[name] = voices["Bruno"] | {"reference": f"{stem}.wav", "artifacts": f"{stem}.npz"}
        files |= {f"voices/{stem}.{kind}": files[f"voices/luna.{kind}"] for kind in ("wav", "npz")}
    files["voices/voices.json"] = json.dumps(voices).encode()
    pins = json.loads((standin / "pins.json").read_bytes()) | {"standin": False}
    pins["repos"][0] |= {"repo": REPO, "files": [file for file in pins["repos"][0]["files"] if "lm/" in file["path"]]}
    (tmp_path / "pins.json").write_text(json.dumps(pins))
    (root / DECODER_FOLDER).mkdir(parents=True)
    os.link(standin / DECODER_FILE, root / DECODER_FILE)
    with Hub(served(files)) as hub:
        assert (
            run_cli("fetch", root, "--pins", tmp_path / "pins.json", "--revision", COMMIT, env=hub.env).returncode == 0
        )

    languages = {"Bruno": "en", "FrenchTeacher": "fr", "JapaneseGrandma": "ja", "BoredTeenager": "en"}
    assert dict(line.split()[:2] for line in run_cli("voices", "--weights", root).out.splitlines()) == languages
    read = run_cli("text", "J'ai 21 ans.", "--weights", root, "--voice", "FrenchTeacher")
    assert read.out.split() == ["J'ai", "vingt", "et", "un", "ans."]

    async def describe(port):
        async with AsyncTcpClient("127.0.0.1", port) as client:
            await client.write_event(Describe().event())
            return Info.from_event(await client.read_event())

    with serving("--weights", root, "--device", "cpu", "--threads", 2, "--wyoming-port", 0) as server:
        listed = server.http.get("/v1/audio/voices").json()["voices"]
        assert {voice["id"].removeprefix("kitten-tts-2/"): voice["language"] for voice in listed} == languages
        [program] = asyncio.run(describe(server.wyoming_port)).tts
        assert [voice.name for voice in program.voices if "fr" in voice.languages] == ["FrenchTeacher"]
        assert server.speak(input="Oui.", voice="FrenchTeacher").status_code == 200
        form = {"name": "frenchteacher", "consent": "true"}
        assert "is a built-in voice" in server.http.post("/v1/voices", data=form, files={"file": b"?"}).text
