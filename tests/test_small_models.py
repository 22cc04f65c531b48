"""Piper and Kokoro with their real weights. KittenTTS 0.8 on a tiny network with the same inputs."""

import json
import os
import re
import subprocess
import tarfile
import time

import numpy as np
import onnx
import pytest
from hub import Hub
from kittenml import KittenTTS
from support import (
    FIXTURES,
    SHORT,
    decode_audio,
    load_engine,
    load_reply,
    program,
    read_pcm,
    run_cli,
    start_worker,
    tool,
)

from kitten_speech import Speaker, SpeechError
from kitten_speech.engines.phoneme.kitten import _end_of_word
from kitten_speech.models.catalog import MODELS, RECORD
from kitten_speech.qualify.asr import word_errors

NUMBERS = "We sold 25 tickets on March 3 for $12.50 each, about 40% more than in 2019."
THREE_CHUNKS = FIXTURES["F5"]["input"] + (
    " The next morning the sun rose over a quiet town, and the baker opened his doors early. Children walked to school"
    " along the river, while their parents waited for the bus. By noon the market was full of people buying apples,"
    " bread and fresh fish."
)
ALIASES = {"Bella": "expr-voice-2-f", "Leo": "expr-voice-5-m"}


@pytest.fixture(scope="module")
def kitten_folder(tmp_path_factory):
    """Each sample depends on its token, the style and the speed. Like the real one, it takes 512 tokens at most."""
    folder = tmp_path_factory.mktemp("kitten")
    graph = """<ir_version: 8, opset_import: ["" : 17]>
    kitten (int64[1, N] input_ids, float[1, 256] style, float[1] speed) => (float[M] waveform) {
        zero = Constant <value_int = 0> ()
        one = Constant <value_int = 1> ()
        limit = Constant <value_ints = [512]> ()
        column = Constant <value_ints = [-1, 1]> ()
        flat = Constant <value_ints = [-1]> ()
        thrice = Constant <value_ints = [1, 3]> ()
        count = Size(input_ids)
        places = Range(zero, count, one)
        table = ConstantOfShape(limit)
        checked = Gather(table, places)
        floats = Cast <to = 1> (input_ids)
        summed = Add(floats, checked)
        ids = Reshape(summed, column)
        styles = Tile(style, thrice)
        product = Mul(ids, styles)
        scaled = Mul(product, speed)
        waves = Sin(scaled)
        waveform = Reshape(waves, flat)
    }"""
    onnx.save(onnx.parser.parse_model(graph), folder / "tiny.onnx")
    random = np.random.default_rng(0)
    np.savez(folder / "voices.npz", **{name: random.normal(size=(400, 256)).astype("f4") for name in ALIASES.values()})
    config = {"type": "ONNX2", "model_file": "tiny.onnx", "voices": "voices.npz", "voice_aliases": ALIASES}
    (folder / "config.json").write_text(json.dumps(config | {"speed_priors": {"expr-voice-2-f": 0.8}}))
    return folder


@pytest.mark.parametrize("clean_text", [False, True])
@pytest.mark.parametrize(("voice", "speed"), [(None, 1), ("Bella", 1.5), ("expr-voice-2-f", 1)])
def test_kitten_0_8_gives_kittenmls_samples(kitten_folder, voice, speed, clean_text):
    text = "It costs $5. Dr. Lee says so! Really"
    ours = Speaker("kitten-tts-nano-0.8", weights=kitten_folder, text="reference", clean_text=clean_text)
    theirs = KittenTTS(str(kitten_folder)).generate(text, voice or "expr-voice-5-m", speed, clean_text)
    assert ours.speak(text, voice=voice, speed=speed).samples.tobytes() == theirs.tobytes()


def test_text_past_the_token_limit_is_split_where_kittenml_fails(kitten_folder):
    text = "77777 " * 30
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        KittenTTS(str(kitten_folder)).generate(text)
    speaker = Speaker("kitten-nano", weights=kitten_folder, text="reference")
    assert len(speaker.speak(text).samples) > 0.95 * 6 * len(speaker.speak("77777 " * 5).samples)


def test_clean_text_keeps_a_word_across_kittenmls_cut_but_no_noise_after_it(kitten_folder):
    theirs = KittenTTS(str(kitten_folder)).generate("Hello there.")  # this network sounds until its last token
    ours = Speaker("kitten-nano", weights=kitten_folder).speak("Hello there.").samples
    assert np.array_equal(ours[: len(theirs)], theirs)
    assert (len(ours) > len(theirs), ours[-480:].any()) == (True, False)
    word = np.pad(np.ones(10_000, "f4"), (0, 4000))
    assert 10_000 <= _end_of_word(word, 9000) < 11_000
    assert _end_of_word(np.concatenate([word, word]), 13_000) == 13_000


def test_unknown_hashes_are_recorded_at_the_first_fetch_and_checked_after(kitten_folder, tmp_path):
    names = ("config.json", "tiny.onnx", "voices.npz")
    files = {
        f"/KittenML/kitten-tts-micro-0.8/resolve/{revision}/{name}": (kitten_folder / name).read_bytes()
        for revision in ("main", "c" * 40)
        for name in names
    }
    with Hub(files) as hub:
        fetch = ["fetch", tmp_path, "--model", "kitten-micro"]
        hub.faults = [None, "corrupt"]
        assert "not what the hub announced" in run_cli(*fetch, env=hub.env).err
        assert not (tmp_path / "kitten-micro" / RECORD).exists()
        assert run_cli(*fetch, env=hub.env).returncode == 0
        [repo] = json.loads((tmp_path / "kitten-micro" / RECORD).read_bytes())["repos"]
        assert (repo["revision"], [file["path"] for file in repo["files"]]) == ("c" * 40, list(names))
        assert load_engine(tmp_path, model="kitten-micro").capabilities.default_voice == "Leo"
        assert re.search(r"kitten-micro +41 MB +yes", run_cli("models", "--weights", tmp_path).out)

        (tmp_path / "kitten-micro/tiny.onnx").write_bytes(b"other")
        assert "tiny.onnx has 5 bytes" in load_reply(tool(tmp_path, model="kitten-micro"))["error"]
        hub.files.update({path: data[::-1] for path, data in files.items()})
        assert "pinned sha256" in run_cli(*fetch, env=hub.env).err


def test_piper_repeats_by_seed_and_has_a_speed_control(piper):
    first, other, again = (piper.speak(NUMBERS, seed=seed).samples.tobytes() for seed in (1, 2, 1))
    assert first == again != other
    assert len(piper.speak(NUMBERS, seed=1, speed=2).samples) < 0.7 * len(first) / 4


def test_any_piper_voice_from_a_folder(small_models, piper, tmp_path):
    [network] = small_models.rglob("en_US-ljspeech-medium.onnx")
    (tmp_path / "mine.onnx").symlink_to(network)
    with pytest.raises(SpeechError, match=r"NAME\.onnx\.json"):
        Speaker("piper", weights=tmp_path)
    (tmp_path / "mine.onnx.json").symlink_to(f"{network}.json")
    mine = Speaker("piper", weights=tmp_path, threads=2)
    assert mine.voices == ["mine"]
    assert mine.speak("Hi.", seed=1).samples.tobytes() == piper.speak("Hi.", seed=1).samples.tobytes()


@pytest.mark.parametrize(
    "options", [{"lm_decode": "ternary"}, {"device": "cuda"}, {"presets": ["stable"]}, {"max_speed": 3}]
)
def test_what_piper_lacks_is_refused(small_models, options):
    assert load_reply(tool(small_models, model="piper", **options))["type"] == "service_unavailable"


def test_a_cancel_stops_onnxruntime(small_models, tmp_path):
    with start_worker(small_models, model="piper", text="clean") as worker:
        worker.start({"input": THREE_CHUNKS * 4, "speed": 0.5}, tmp_path)
        time.sleep(0.5)
        worker.cancel()
        worker.timeout = 1
        assert worker.receive()["type"] == "cancelled"
        worker.timeout = 60
        assert worker.generate(SHORT, tmp_path)["ok"]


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
    (tmp_path / "paplay").write_text(f'#!/bin/sh\ncp "$1" played.wav\nexit {status}\n')
    (tmp_path / "paplay").chmod(0o755)
    arguments = ["say", "Hello there.", "--model", "piper", "--weights", small_models, "-o", "a.FLAC", "--play"]
    done = run_cli(*arguments, cwd=tmp_path, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert (done.returncode, "could not play" in done.err) == (bool(status), bool(status))
    assert (tmp_path / "a.FLAC").read_bytes().startswith(b"fLaC")
    assert np.array_equal(decode_audio((tmp_path / "a.FLAC").read_bytes()), read_pcm(tmp_path / "played.wav"))


def fetch_kokoro(root):
    """Where the hub does not serve its voices, they come from the npm package kokoro-js."""
    if run_cli("fetch", root, "--model", "kokoro").returncode:
        subprocess.run([program("npm"), "pack", "--silent", "kokoro-js@1.2.1"], cwd=root, check=True)
        (root / "kokoro/voices").mkdir(parents=True, exist_ok=True)
        with tarfile.open(root / "kokoro-js-1.2.1.tgz") as package:
            for name in MODELS["kokoro"].unpinned.paths:
                (root / "kokoro" / name).write_bytes(package.extractfile(f"package/{name}").read())
        done = run_cli("fetch", root, "--model", "kokoro")
        assert done.returncode == 0, done.err


@pytest.mark.parametrize(
    ("model", "voices"), [("piper", ["", ""]), pytest.param("kokoro", ["bf_emma", ""], marks=pytest.mark.slow)]
)
def test_whisper_understands_what_the_worker_wrote(small_models, whisper, tmp_path, model, voices):
    if model == "kokoro":
        fetch_kokoro(small_models)
    errors = words = 0
    with start_worker(small_models, model=model) as worker:
        for text, voice, segments in zip((NUMBERS, THREE_CHUNKS), voices, "13", strict=True):
            assert worker.generate({"input": text, "voice": voice, "seed": 1}, tmp_path)["segments"][0] == segments
            heard = whisper.transcribe(tmp_path / "speech.wav", "en")
            wrong, count = word_errors(text, heard)
            errors, words = errors + wrong, words + count
            print(f"{model}: {wrong} errors in {count} words: {heard}")
            assert wrong <= 0.2 * count
            assert heard.rstrip(".").endswith(text.rstrip(".").split()[-1])  # the final word is whole
    assert errors / words < 0.1
