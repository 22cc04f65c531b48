"""Options, and the reasons for which the worker refuses to load."""

import importlib.metadata
import json

import pytest
import torch
from support import PROJECT, SHORT, linked_copy, load_engine, load_reply, replace, tool

from kitten_speech.engines.load import open_model
from kitten_speech.errors import LoadError, RequestError
from kitten_speech.job import Job
from kitten_speech.models.catalog import KITTEN2
from kitten_speech.models.pins import Pins
from kitten_speech.options import Options
from kitten_speech.pipeline import Utterance
from kitten_speech.request import Request
from kitten_speech.worker.marker import Scope


def opened(root, **options):
    return open_model(root, Options.parse(tool(root, **options)["options"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_speed": 2}, "speed 1 to 2"),
        ({"voices": ["Bruno", "Nobody"]}, "Nobody"),
        ({"voices": ["Luna"], "default_voice": "Bruno"}, "default_voice"),
        ({"warm_voices": ["Nobody"]}, "Nobody"),
        ({"presets": ["wild"]}, "wild"),
        ({"thread": 2}, "Did you mean threads"),
        ({"threads": "2"}, "threads"),
        ({"deterministic": False}, "deterministic"),
        ({"lm_weights": "emb4"}, "allow_lossy"),
        ({"decoder": "student_w4"}, "allow_lossy"),
        ({"lm_decode": "graphs"}, "CUDA only"),
        ({"lm_decode": "ternary", "device": "cuda"}, "CPU only"),
        ({"lm_decode": "ternary", "lm_weights": "full"}, "packed"),
        ({"audio_decode": "tuned", "device": "cuda"}, "CPU only"),
        ({"normalize": "locale"}, "needs text clean"),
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
    offered = opened(standin, **options).capabilities
    request = offered.check(Request.parse(SHORT))
    assert (request.voice, request.preset) == ("Luna", "expressive")
    with pytest.raises(RequestError, match="Allowed: Luna"):
        offered.check(Request.parse(SHORT | {"voice": "Bruno"}))
    with pytest.raises(RequestError, match="1 to 5"):
        offered.check_length(Request.parse({"input": "Hello."}))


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


def test_another_kittenml_is_refused(standin, monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "0.9.5")
    with pytest.raises(LoadError, match=r"kittenml 0\.9\.5"):
        opened(standin)


def test_torch_modes_that_change_the_output_are_refused(standin, monkeypatch):
    torch.use_deterministic_algorithms(True)
    try:
        with pytest.raises(LoadError, match="deterministic"):
            opened(standin).load()
    finally:
        torch.use_deterministic_algorithms(False)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    with pytest.raises(LoadError, match="benchmark"):
        opened(standin).load()


@pytest.mark.parametrize(
    ("change", "scope", "message"),
    [
        (None, {}, "No such file"),
        ({"qualified": False}, {}, "not qualified"),
        ({"qualified": "true"}, {}, "not a qualification marker"),
        ({"format": 99}, {}, "format 1"),
        ({}, {"lm_decode": "ternary"}, "lm_decode ternary, not eager"),
        ({}, {"device": "cuda"}, "device cuda, not cpu"),
        ({}, {"pins_sha256": "0"}, "pins_sha256"),
    ],
)
def test_a_marker_that_does_not_fit_is_refused(standin, tmp_path, change, scope, message):
    fitting = Scope.of(Options(), "cpu", Pins.read(standin / "pins.json")).model_dump()
    if change is not None:
        (tmp_path / "m").write_text(json.dumps({"format": 1, "qualified": True, "scope": fitting | scope} | change))
    assert message in load_reply(tool(standin) | {"qualification": str(tmp_path / "m")})["error"]


@pytest.mark.parametrize(
    ("normalize", "voice", "spoken"),
    [("auto", "Bruno", "Three."), ("auto", "German", "3."), (True, "German", "Three."), (False, "Bruno", "3.")],
)
def test_normalize(eager_engine, monkeypatch, normalize, voice, spoken):
    monkeypatch.setattr(eager_engine, "options", Options(normalize=normalize))
    assert eager_engine.split("3", eager_engine.capabilities.voices[voice], Job()) == [spoken]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "lossless"),
    [({"lm_weights": "full"}, True), ({"lm_weights": "emb4", "decoder": "student_w4", "allow_lossy": True}, False)],
)
def test_the_optional_weights_speak(standin, eager_engine, options, lossless):
    default, other = (
        Utterance(engine, Request.parse(SHORT), Job()).collect().samples
        for engine in (eager_engine, load_engine(standin, **options))
    )
    assert other.any()
    assert (default.tobytes() == other.tobytes()) is lossless


def test_a_stand_ins_marker_admits_no_other_weights(standin, tmp_path):
    root = linked_copy(standin, tmp_path / "root")
    scope = Scope.of(Options(), "cpu", Pins.read(root / "pins.json")).model_dump()
    (tmp_path / "m").write_text(json.dumps({"format": 1, "qualified": True, "scope": scope}))
    weights = root / "kitten-tts-2/lm/model-ternary.safetensors"
    replace(weights, weights.read_bytes()[:-1] + b"?")  # of the same size, as the real ones are at full size
    assert "pinned sha256" in load_reply(tool(root, verify="none") | {"qualification": str(tmp_path / "m")})["error"]


def test_the_example_config_is_valid():
    config = json.loads((PROJECT / "config.example.json").read_bytes())
    options = {entry["id"]: Options.parse(entry["options"]) for entry in config["tools"]}
    assert {name: each.lm_decode for name, each in options.items()} == {
        "kitten-tts-2": "eager",
        "kitten-tts-2-graphs": "graphs",
        "kitten-tts-2-cpu": "ternary",
    }
    assert config["defaults"] == {"text_to_speech": "kitten-tts-2-graphs"}
    assert len({entry["qualification"] for entry in config["tools"]}) == 3
    assert {len(each.narrow(KITTEN2).voices) for each in options.values()} == {47}
