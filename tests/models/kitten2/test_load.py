"""Options, and the reasons for which the worker refuses to load."""

import importlib.metadata
import json
import shutil

import pytest
import torch
from support import (
    PROJECT,
    SHORT,
    build_standin,
    linked_copy,
    load,
    load_reply,
    opened,
    prepared,
    replace,
    run_cli,
    samples_of,
)

from kitten_speech.core.job import Job
from kitten_speech.core.request import Request
from kitten_speech.errors import LoadError, RequestError
from kitten_speech.hub.pins import Pins
from kitten_speech.models.catalog import parse_options
from kitten_speech.models.kitten2.published import PUBLISHED
from kitten_speech.models.kitten2.weights.checkpoint import Checkpoint


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_speed": 5}, "speed 1 to 5"),
        ({"voices": ["Bruno", "Nobody"]}, "Nobody"),
        ({"voices": ["Luna"], "default_voice": "Bruno"}, "default_voice"),
        ({"warm_voices": ["Nobody"]}, "Nobody"),
        ({"presets": ["wild"]}, "wild"),
        ({"thread": 2}, "Did you mean threads"),
        ({"default_preset": "wild"}, "default_preset 'wild'"),
        ({"presets": ["stable"], "default_preset": "expressive"}, "Allowed: stable"),
        ({"instructions": "[] "}, "template with one"),
        ({"instructions": "{s} {s}"}, "template with one"),
        ({"threads": "2"}, "threads"),
        ({"deterministic": False}, "deterministic"),
        ({"lm_weights": "emb4"}, "allow_lossy"),
        ({"decoder": "student_w4"}, "allow_lossy"),
        ({"lm_decode": "graphs"}, "CUDA only"),
        ({"lm_decode": "ternary", "lm_weights": "full"}, "packed"),
        ({"audio_decode": "tuned", "lm_decode": "graphs", "device": "auto"}, "Use device cuda"),
        ({"normalize": "locale"}, "needs text clean"),
        ({"batch_size": 33}, "batch_size"),
        ({"concurrency": 0}, "concurrency"),
        ({"clean_text": False}, "is for KittenTTS 0.8"),
        ({"pins": "nowhere.json"}, "nowhere.json"),
        ({"pins": None}, "set the option pins"),
    ],
)
def test_a_bad_option_is_named(standin, options, message):
    with pytest.raises(LoadError, match=message):
        opened(standin, **options)


@pytest.mark.parametrize(("entry", "message"), [({}, "weights"), ({"weights": "/nowhere"}, "kitten-speech fetch")])
def test_a_refusal_reaches_the_daemon(entry, message):
    reply = load_reply(entry)
    assert (reply["ok"], reply["type"]) == (False, "service_unavailable")
    assert message in reply["error"]


def test_the_daemons_keys_narrow_what_is_offered(standin):
    options = {"voices": ["Luna"], "presets": ["expressive"], "max_input_chars": 5, "clone_rate": 1, "min_speed": 1}
    model = opened(standin, **options)
    request = prepared(model, SHORT).request
    assert (request.voice, request.preset) == ("Luna", "expressive")
    with pytest.raises(RequestError, match="Allowed: Luna"):
        prepared(model, SHORT | {"voice": "Bruno"})
    with pytest.raises(RequestError, match="1 to 5"):
        model.capabilities.check_length(6)


def test_a_default_preset_serves_the_requests_that_name_none(standin):
    capabilities = opened(standin, default_preset="Expressive", instructions="[{s}] ").capabilities
    assert capabilities.check(Request.parse(SHORT | {"preset": ""})).preset == "expressive"
    assert capabilities.check(Request.parse(SHORT | {"preset": "stable"})).preset == "stable"


def test_each_depth_of_verify(standin, tmp_path):
    root = linked_copy(standin, tmp_path / "root")
    clip = root / "kitten-tts-2/voices/luna.wav"
    replace(clip, clip.read_bytes()[::-1])
    opened(root)
    with pytest.raises(LoadError, match=r"luna\.wav does not have the pinned sha256"):
        opened(root, verify="sha256")
    replace(clip, b"short")
    opened(root, verify="none")
    with pytest.raises(LoadError, match=r"luna\.wav has 5 bytes"):
        opened(root)
    clip.unlink()
    with pytest.raises(LoadError, match=r"luna\.wav is missing"):
        opened(root, verify="none")


def in_localrouters_layout(standin, root):
    for repo in Pins.read(standin / "pins.json").repos:
        linked_copy(standin / repo.folder, root / repo.folder / repo.revision)
    shutil.copy(standin / "pins.json", root)
    return root


def test_localrouters_layout_is_checked_like_ours(standin, tmp_path):
    root = in_localrouters_layout(standin, tmp_path)
    checkpoint = Checkpoint(opened(root))
    assert checkpoint.encoder_id == Checkpoint(opened(standin)).encoder_id  # so cloned voices fit both
    assert checkpoint.decoder_file == root / "chatterbox-turbo/standin/s3gen_meanflow.safetensors"
    clip = root / "kitten-tts-2/standin/voices/luna.wav"
    replace(clip, clip.read_bytes()[::-1])
    with pytest.raises(LoadError, match=r"standin/voices/luna\.wav does not have the pinned sha256"):
        opened(root, verify="sha256")


@pytest.mark.slow
def test_localrouters_layout_gives_the_same_bits(standin, eager_model, short_voice, tmp_path):
    loaded = load(in_localrouters_layout(standin, tmp_path), warm_voices=[])
    assert samples_of(loaded, SHORT, short_voice) == samples_of(eager_model, SHORT, short_voice)


def test_another_kittenml_is_refused(standin, monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "0.9.5")
    with pytest.raises(LoadError, match=r"kittenml 0\.9\.5"):
        opened(standin)


def test_torch_modes_that_change_the_output_are_refused(standin, monkeypatch):
    torch.use_deterministic_algorithms(True)
    try:
        with pytest.raises(LoadError, match="deterministic"):
            load(standin)
    finally:
        torch.use_deterministic_algorithms(False)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    with pytest.raises(LoadError, match="benchmark"):
        load(standin)


def test_the_example_config_is_valid():
    config = json.loads((PROJECT / "config.example.json").read_bytes())
    options = {entry["id"]: parse_options(entry["options"]) for entry in config["tools"]}
    assert {name: each.lm_decode for name, each in options.items()} == {
        "kitten-tts-2": "eager",
        "kitten-tts-2-ternary-tuned": "ternary",
        "kitten-tts-2-graphs": "graphs",
        "kitten-tts-2-cpu": "ternary",
    }
    assert config["defaults"] == dict.fromkeys(["text_to_speech", "voice_clone"], "kitten-tts-2-ternary-tuned")
    assert len({entry["qualification"] for entry in config["tools"]}) == 4
    on_a_gpu = [entry for entry in config["tools"] if entry["options"]["device"] == "cuda"]
    assert min(entry["resident_bytes"] for entry in on_a_gpu) >= 12 << 30  # what LocalRouter books on a GB10
    assert {len(each.narrow(PUBLISHED).voices) for each in options.values()} == {47}


@pytest.mark.parametrize(
    ("normalize", "voice", "spoken"),
    [("auto", "Bruno", "Three."), ("auto", "German", "3."), (True, "German", "Three."), (False, "Bruno", "3.")],
)
def test_normalize(standin, normalize, voice, spoken):
    model = opened(standin, normalize=normalize)
    assert model.front_end.split("3", model.capabilities.voices[voice], Job()) == [spoken]


@pytest.fixture(scope="module")
def with_extras(tmp_path_factory):
    from kitten_speech.verify.kitten2.standin.build import EXTRAS

    return build_standin(tmp_path_factory.mktemp("extras"), EXTRAS)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("options", "lossless"),
    [({"lm_weights": "full"}, True), ({"lm_weights": "emb4", "decoder": "student_w4", "allow_lossy": True}, False)],
)
def test_the_optional_weights_speak(with_extras, eager_model, options, lossless):
    other = samples_of(load(with_extras, **options), SHORT)
    assert any(other)
    assert (other == samples_of(eager_model, SHORT)) is lossless


@pytest.mark.thorough
def test_the_stand_in_is_the_same_every_time(standin, with_extras, tmp_path):
    def hashes(root):
        """Without the voices, which the tests' stand-ins make from shorter clips. Those two are compared below."""
        files = Pins.read(root / "pins.json").select(root)
        return {file.path: file.sha256 for _, file, _ in files if not file.path.endswith((".wav", ".npz"))}

    assert run_cli("standin", tmp_path).returncode == 0
    assert hashes(tmp_path) == hashes(standin)
    assert set((standin / "pins.json").read_text().split()) <= set((with_extras / "pins.json").read_text().split())
