"""Kitten TTS 2 on a CPU, from empty caches, in an environment that has no torch, transformers or kittenml."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import psutil
import pytest
from serving import serving
from support import CLIP_TEXT, FAST, SHORT, THREADS, fitting_marker, read_pcm, tool

import kitten_speech
from kitten_speech.audio.wav import pcm16, wav
from kitten_speech.worker.client import WorkerClient

# The beginnings of their folders' names, with those of the packages that only they need.
LEFT_OUT = ("torch", "transformers", "kittenml", "kitten_text", "triton", "librosa", "s3tokenizer", "diffusers")
SPEAK_STREAM_AND_CLONE = """
import sys
import numpy as np
from kitten_speech import Speaker

weights, clip, transcript, threads = sys.argv[1:]
with Speaker(weights=weights, threads=int(threads), stream_policy="grow") as speaker:
    whole = speaker.speak("Hi.", seed=1).samples
    pieces = list(speaker.stream("One little cat sat on the mat.", seed=1))
    cloned = speaker.speak("Hi.", seed=1, voice=speaker.clone("Ada", clip, transcript=transcript, consent=True)).samples
np.savez("spoken.npz", whole=whole, streamed=np.concatenate(pieces), pieces=len(pieces), cloned=cloned)
"""


class Environment:
    """This one's packages but those left out, with a cache and saved voices of its own."""

    def __init__(self, root):
        self.root, self.python, self.cli = root, root / "bin/python", root / "bin/kitten-speech"
        venv.create(root, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(root)}))
        folders = [Path(each) for each in reversed(sys.path) if each.endswith("-packages")]
        entries = {entry.name: entry for folder in folders for entry in folder.glob("*") if entry.suffix != ".pth"}
        for name, entry in (entries | {"kitten_speech": Path(kitten_speech.__file__).parent}).items():
            if not name.startswith(LEFT_OUT):
                (packages / name).symlink_to(entry)
        self.cli.write_text(f'#!/bin/sh\nexec "{self.python}" -c "from kitten_speech.cli import main; main()" "$@"\n')
        self.cli.chmod(0o755)
        self.variables = {"XDG_CACHE_HOME": str(root / "cache"), "XDG_DATA_HOME": str(root / "data")}

    def run(self, *command):
        environment = os.environ | self.variables
        return subprocess.run(list(map(str, command)), cwd=self.root, env=environment, capture_output=True, text=True)

    def worker(self, entry):
        return WorkerClient(entry, [self.python, "-m", "kitten_speech.worker.main"], 300, variables=self.variables)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("small"))
    for name in ("torch", "transformers", "kittenml"):
        assert "ModuleNotFoundError" in environment.run(environment.python, "-c", f"import {name}").stderr
    return environment


@pytest.fixture(scope="module")
def spoken(small, standin):
    clip = standin / "kitten-tts-2/voices/luna.wav"
    samples = np.tile(read_pcm(clip), 2) / np.float32(32768)  # twice, to be long enough for a clone
    (small.root / "clip.wav").write_bytes(wav(samples, 24000))
    done = small.run(small.python, "-c", SPEAK_STREAM_AND_CLONE, standin, "clip.wav", CLIP_TEXT, THREADS)
    assert (done.returncode, done.stderr) == (0, "")
    return dict(np.load(small.root / "spoken.npz"))


def test_the_api_speaks_streams_and_clones(spoken):
    assert all(spoken[name].any() for name in ("whole", "streamed", "cloned"))
    assert spoken["pieces"] > 2
    assert not np.array_equal(spoken["cloned"], spoken["whole"])


def test_the_audio_is_that_of_an_install_with_torch(spoken, standin):
    with kitten_speech.Speaker(weights=standin, device="cpu", threads=1) as speaker:
        assert np.array_equal(speaker.speak("Hi.", seed=1).samples, spoken["whole"])


def test_the_command_speaks(small, spoken, standin):
    done = small.run(small.cli, "say", "Hi.", "--weights", standin, "--seed", 1, "--voice", "Ada", "-o", "said.wav")
    assert done.returncode == 0, done.stderr
    assert read_pcm(small.root / "said.wav").tobytes() == pcm16(spoken["cloned"])


def test_the_server_speaks(small, spoken, standin, monkeypatch):
    for name, value in small.variables.items():
        monkeypatch.setenv(name, value)
    with serving("--weights", standin, "--stream-policy", "off", command=small.cli) as server:
        assert server.speak().content == pcm16(spoken["whole"])


def test_the_worker_speaks_under_a_marker_from_an_install_with_torch(small, spoken, standin, tmp_path):
    (tmp_path / "marker.json").write_text(json.dumps(fitting_marker(standin, **FAST)))
    with small.worker(tool(standin, **FAST, text="clean") | {"qualification": str(tmp_path / "marker.json")}) as worker:
        loaded = worker.load()
        assert loaded["ok"], loaded
        assert worker.generate(SHORT, tmp_path)["ok"]
    assert read_pcm(tmp_path / "speech.wav").tobytes() == pcm16(spoken["whole"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--lm-decode", "eager"], "lm_decode eager needs torch"),
        (["--audio-decode", "reference"], "audio_decode reference needs torch"),
        (["--device", "cuda"], "device cuda needs torch"),
        (["--text", "reference"], "text reference needs kittenml"),
        (["--text", "reference", "--model", "piper"], "text reference needs kittenml"),
    ],
)
def test_an_option_that_needs_more_is_refused_before_a_download(small, monkeypatch, flags, message):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = small.run(small.cli, "say", "Hi.", "-o", "refused.wav", *flags)
    assert done.returncode and "Fetching" not in done.stderr
    assert message in done.stderr and "pip install" in done.stderr


def test_a_worker_with_the_default_options_says_what_they_need(small, standin):
    with small.worker(tool(standin, text="clean")) as worker:
        assert "lm_decode eager needs torch" in worker.load()["error"]


def test_doctor_finds_the_fast_decodes_and_says_what_adds_the_others(small):
    done = small.run(small.cli, "doctor")
    report = dict(line.split("  ", 1) for line in done.stdout.splitlines() if "  " in line)
    assert "lm_decode ternary and audio_decode tuned" in report["Decodes"]
    assert "pip install" in report["Other decodes"]
    assert "torch" not in done.stdout.partition("To do:")[2]


def test_where_torch_is_installed_a_worker_does_not_load_it(ternary_worker, short_wav):
    libraries = [mapping.path for mapping in psutil.Process(ternary_worker.process.pid).memory_maps()]
    assert any("/numpy/" in path for path in libraries)
    assert not [path for path in libraries if "/torch/" in path]
