"""Which files `say` replaces."""

import json
import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from commands import Commands, killed_after_writing, names
from support import CLI, run_cli

SIDECARS = ["--subtitles", "srt", "--timestamps", "words.json"]


@pytest.fixture
def run(small_models, tmp_path):
    return Commands(tmp_path, small_models)


@pytest.fixture
def piper_flags(small_models):
    return ["--model", "piper", "--weights", small_models]


def test_its_own_files_are_replaced_until_the_user_edits_them(run, tmp_path):
    assert run("say", "Hi.", *SIDECARS).status == 0
    assert run("say", "Bye.", *SIDECARS).status == 0
    assert "Bye." in (tmp_path / "speech.srt").read_text()
    for name in ("speech.wav", "speech.srt", "words.json"):
        ours = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(ours + b"\n")
        assert f"{name} has been changed" in run.refusal("say", "Hi.", *SIDECARS)
        (tmp_path / name).write_bytes(ours)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("speech.wav", []),
        ("speech.mp3", ["--format", "mp3"]),
        ("a.vtt", ["-o", "a.wav", "--subtitles", "vtt"]),
        ("notes.json", ["--timestamps", "notes.json"]),
        ("notes.json", ["--timestamps", "link"]),
    ],
)
def test_a_users_file_is_refused(run, tmp_path, name, flags):
    (tmp_path / name).write_text("mine")
    (tmp_path / "link").symlink_to(name)
    assert f"{name} exists" in run.refusal("say", "Hi.", *flags)


def test_a_file_named_with_o_is_replaced_and_keeps_its_mode(run, tmp_path):
    (tmp_path / "speech.wav").write_text("mine")
    (tmp_path / "speech.wav").chmod(0o640)
    (tmp_path / "empty").touch(0o600)  # as mktemp makes it
    assert run("say", "Hi.", "-o", "speech.wav", "--timestamps", "empty").status == 0
    assert run("say", "Hi.").status == 0
    assert [stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("speech.wav", "empty")] == [0o640, 0o600]
    assert json.loads((tmp_path / "empty").read_bytes())["words"][0]["word"] == "Hi."


def test_a_named_output_leaves_nothing_else(run, tmp_path):
    assert run("say", "Hi.", "-o", "a.wav").status == 0
    assert names(tmp_path, "*") == ["a.wav"]


def test_a_kill_after_the_file_appears_does_not_disown_it(run):
    with killed_after_writing("speech.wav"):
        assert run("say", "Hi.").status == 137
    assert run("say", "Bye.").status == 0


def test_only_our_subtitles_of_the_replaced_audio_are_removed(run, tmp_path):
    run("say", "Hi.", "-o", "a.wav", "--subtitles", "srt")
    (tmp_path / "a.vtt").write_text("mine")
    run("say", "Hi.", "-o", "a.mp3")
    assert names(tmp_path) == ["a.mp3", "a.srt", "a.vtt", "a.wav"]
    run("say", "Bye.", "-o", "a.wav")
    assert names(tmp_path) == ["a.mp3", "a.vtt", "a.wav"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("name", "flags"), [("a.wav", ["-o", "a.wav"]), ("speech.srt", SIDECARS), ("words.json", SIDECARS)]
)
@pytest.mark.parametrize(
    ("given", "what"),
    [
        (["-f", "in.safetensors"], "the text"),
        (["Hi.", "--lexicon", "in.safetensors"], "the lexicon"),
        (["Hi.", "--voice", "in.safetensors"], "the voice"),
        (["Hi.", "--pins", "in.safetensors"], "the pins"),
    ],
)
def test_no_output_overwrites_an_input(run, tmp_path, link, name, flags, given, what):
    (tmp_path / "in.safetensors").write_text("SQL = sequel")
    link(tmp_path / "in.safetensors", tmp_path / name)
    assert f"would overwrite {what}" in run.refusal("say", *given, *flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--subtitles", "srt", "--timestamps", "./speech.srt"], "would overwrite the subtitles"),
        (["--timestamps", "speech.wav"], "would overwrite the audio"),
        (["-o", "-", "--timestamps", "-"], "both go to standard output"),
        (["-o", "/dev/null", "--subtitles", "srt"], "cannot go beside"),
    ],
)
def test_two_outputs_need_two_places(run, flags, message):
    assert message in run.refusal("say", "Hi.", *flags)


@pytest.mark.parametrize(
    "line", ["- --timestamps in.wav < in.wav", "-f - -o in.wav < in.wav", "-f in.wav -o - >> in.wav"]
)
def test_a_redirection_is_the_same_file(tmp_path, line):
    (tmp_path / "in.wav").write_text("Hi.")
    done = subprocess.run(["sh", "-c", f'"$0" say {line}', CLI], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "would overwrite the text" in done.stderr) == (2, True), done.stderr
    assert (tmp_path / "in.wav").read_text() == "Hi."


def test_timestamps_go_to_standard_output_and_audio_to_a_device(piper_flags, tmp_path):
    done = run_cli("say", "Hi.", "-o", "/dev/null", "--timestamps", "-", *piper_flags, cwd=tmp_path)
    assert [each["word"] for each in json.loads(done.out)["words"]] == ["Hi."]
    assert names(tmp_path, "*") == []


def test_fifos_and_links_are_written_into(run, tmp_path):
    for name in ("a.flac", "words.json"):
        os.mkfifo(tmp_path / name)
    (tmp_path / "a.srt").symlink_to("elsewhere")
    with ThreadPoolExecutor() as pool:
        saying = pool.submit(run, "say", "Hi.", "-o", "a.flac", *SIDECARS)
        assert (tmp_path / "a.flac").read_bytes().startswith(b"fLaC")
        assert json.loads((tmp_path / "words.json").read_bytes())["format"] == 1
        assert saying.result().status == 0
    assert [(tmp_path / name).is_fifo() for name in ("a.flac", "words.json")] == [True, True]
    assert "Hi." in (tmp_path / "elsewhere").read_text()
