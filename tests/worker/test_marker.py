"""A worker serves only what its marker was made for."""

import json

import pytest
from support import linked_copy, load_reply, replace, tool

from kitten_speech.engines.catalog import parse_options
from kitten_speech.errors import LoadError
from kitten_speech.models.pins import Pins
from kitten_speech.worker import commands
from kitten_speech.worker.marker import Scope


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
    fitting = Scope.of(parse_options({}), "cpu", Pins.read(standin / "pins.json")).model_dump()
    if change is not None:
        (tmp_path / "m").write_text(json.dumps({"format": 1, "qualified": True, "scope": fitting | scope} | change))
    with pytest.raises(LoadError, match=message):
        commands.load(json.dumps(tool(standin) | {"qualification": str(tmp_path / "m")}))


@pytest.mark.slow
def test_a_stand_ins_marker_admits_no_other_weights(standin, tmp_path):
    root = linked_copy(standin, tmp_path / "root")
    scope = Scope.of(parse_options({}), "cpu", Pins.read(root / "pins.json")).model_dump()
    (tmp_path / "m").write_text(json.dumps({"format": 1, "qualified": True, "scope": scope}))
    weights = root / "kitten-tts-2/lm/model-ternary.safetensors"
    replace(weights, weights.read_bytes()[:-1] + b"?")  # of the same size, as the real ones are at full size
    assert "pinned sha256" in load_reply(tool(root, verify="none") | {"qualification": str(tmp_path / "m")})["error"]
