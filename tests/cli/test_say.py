"""kitten-speech say"""

import json
import os
import re
import select
import subprocess

import pytest
from mock_hub import Hub
from support import (
    CLI,
    SHORT,
    THREADS,
    decode_audio,
    read_pcm,
    run_cli,
    utterance,
    wait_for,
)

from kitten_speech.audio.wav import pcm16


@pytest.mark.thorough
def test_say_fetches_on_first_use_and_then_speaks_as_the_worker_does(standin, ternary_worker, tmp_path):
    pins = json.loads((standin / "pins.json").read_bytes()) | {"standin": False}
    (tmp_path / "pins.json").write_text(json.dumps(pins))
    files = {
        f"/{repo['repo']}/resolve/standin/{file['path']}": (standin / repo["folder"] / file["path"]).read_bytes()
        for repo in pins["repos"]
        for file in repo["files"]
        if "extra" not in file
    }
    arguments = ["say", "-", "--seed", 1, "--voice", "bruno", "--pins", "pins.json", "--threads", THREADS]
    with Hub(files) as hub:
        env = hub.env | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "CUDA_VISIBLE_DEVICES": ""}
        done = run_cli(*arguments, "-o", "a.wav", cwd=tmp_path, stdin="Hi.\r\n".encode("utf-16"), env=env)
    assert (done.returncode, done.out) == (0, "")
    assert "Stellon Labs Community License" in done.err
    assert "Fetching: 50%" in done.err
    assert re.search(r"load .* text .* prompt .* tokens .* audio \d", done.err.splitlines()[-1])
    ternary_worker.generate(SHORT, tmp_path)
    assert (tmp_path / "a.wav").read_bytes() == (tmp_path / "speech.wav").read_bytes()


def test_say_speaks_as_the_worker_does(standin, short_wav, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"Hi.\r\n")
    done = run_cli(
        "say",
        "-f",
        "a.txt",
        "--seed",
        1,
        "--weights",
        standin,
        "--threads",
        THREADS,
        "--device",
        "cpu",
        cwd=tmp_path,
        env={"PYTHONPROFILEIMPORTTIME": "1"},
    )
    assert "the audio will be noise" in done.err
    assert re.findall(r"\| +(numpy|torch|transformers|librosa|diffusers)$", done.err, re.MULTILINE) == ["numpy"]
    assert (tmp_path / "speech.wav").read_bytes() == short_wav


@pytest.mark.slow
def test_say_falls_back_to_piper_only_when_nothing_was_named(small_models, piper, tmp_path):
    (tmp_path / "kitten-speech/weights").mkdir(parents=True)
    (tmp_path / "kitten-speech/weights/piper").symlink_to(small_models / "piper")
    with Hub({}) as hub:
        env = hub.env | {"XDG_CACHE_HOME": str(tmp_path), "PYTHONPROFILEIMPORTTIME": "1"}
        for named in (["--voice", "Bruno"], ["--model", "kitten-tts-2"], ["--weights", "."]):
            assert run_cli("say", "Hi.", *named, cwd=tmp_path, env=env).returncode == 1
        assert not (tmp_path / "speech.wav").exists()
        done = run_cli("say", "Hi.", "--seed", 1, "--threads", 2, cwd=tmp_path, env=env)
    assert re.search(r"cannot be fetched: .*HTTP 403.*\nUsing Piper instead", done.err)
    assert not re.search(r"\| +torch$", done.err, re.MULTILINE)
    piper.speak("Hi.", seed=1).save(tmp_path / "expected.wav")
    assert (tmp_path / "speech.wav").read_bytes() == (tmp_path / "expected.wav").read_bytes()


@pytest.mark.parametrize("status", [0, 3])
def test_say_encodes_by_extension_and_plays(small_models, tmp_path, status):
    (tmp_path / "paplay").write_text(f"#!/bin/sh\ncat > played.pcm\nexit {status}\n")
    (tmp_path / "paplay").chmod(0o755)
    arguments = ["say", "Hello there.", "--model", "piper", "--weights", small_models, "-o", "a.FLAC", "--play"]
    done = run_cli(*arguments, cwd=tmp_path, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert (done.returncode, "could not play" in done.err) == (bool(status), bool(status))
    assert (tmp_path / "a.FLAC").read_bytes().startswith(b"fLaC")
    assert decode_audio((tmp_path / "a.FLAC").read_bytes()).tobytes() == (tmp_path / "played.pcm").read_bytes()


def test_say_answers_a_pipe_that_is_still_open(small_models, piper):
    command = [CLI, "say", "-", "-o", "-", "--format", "pcm", "--model", "piper", "--weights", small_models]
    with subprocess.Popen(
        [*command, "--seed", "1", "--threads", "2"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as say:
        os.write(say.stdin.fileno(), b"Hello there. And")
        wait_for(lambda: select.select([say.stdout], [], [], 0)[0], 60)
        audio, _ = say.communicate(b" goodbye.")
    assert audio == pcm16(piper.speak(iter(["Hello there. And goodbye."]), seed=1).samples)


@pytest.mark.slow
def test_play_follows_the_stream_policy_and_sampling_reaches_the_model(
    standin, fast_model, short_voice, tmp_path, monkeypatch
):
    (tmp_path / "paplay").write_text("#!/bin/sh\ncat >> played\n")
    (tmp_path / "paplay").chmod(0o755)
    (tmp_path / "short.safetensors").write_bytes(short_voice.to_bytes())
    arguments = ["say", "One little cat sat here.", "--weights", standin, "--threads", THREADS, "--device", "cpu"]
    arguments += ["--voice", "short.safetensors", "--seed", 1, "--top-k", 1, "--play"]
    done = run_cli(*arguments, cwd=tmp_path, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert done.returncode == 0, done.err
    assert (tmp_path / "played").read_bytes() == read_pcm(tmp_path / "speech.wav").tobytes()
    synthesizer = fast_model.engine.synthesizer
    monkeypatch.setattr(synthesizer, "options", synthesizer.options.model_copy(update={"stream_policy": "grow"}))
    fields = {"input": arguments[1], "seed": 1, "stream": True}
    greedy, usual = (
        pcm16(utterance(fast_model, fields | {"top_k": top_k}, short_voice).collect().samples) for top_k in (1, None)
    )
    assert read_pcm(tmp_path / "speech.wav").tobytes() == greedy != usual


def test_sigterm_leaves_no_half_written_file(small_models, tmp_path):
    command = [CLI, "say", "Go on. [pause:0.1s] " * 5000, "--model", "piper", "--weights", small_models, "-o", "a.mp3"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        wait_for(lambda: any(path.stat().st_size for path in tmp_path.iterdir()), 60)
        process.terminate()
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (143, [])


def test_subtitles_keep_a_players_codes_as_text(small_models, tmp_path):
    (tmp_path / "a.txt").write_bytes("Top {\\an8}words, café.".encode("mac-roman"))
    arguments = ["-f", "a.txt", "--encoding", "mac-roman", "--model", "piper", "--weights", small_models]
    assert run_cli("say", *arguments, "--subtitles", "srt", cwd=tmp_path).returncode == 0
    assert (tmp_path / "speech.srt").read_text().split("\n")[2] == "Top \uff5b\uff3can8\uff5dwords, café."
