"""A tool with the option `instructions`."""

import json

import pytest
from serving import serving
from support import tool

from kitten_speech.core.request import Request
from kitten_speech.errors import RequestError
from kitten_speech.server.instructions import with_instructions


def written(text, instructions):
    return with_instructions(Request.parse({"input": text, "instructions": instructions}), "[{s}] ").input


@pytest.mark.parametrize(
    ("text", "instructions", "expected"),
    [
        ("Hi.", " joyful\n", "[joyful] Hi."),
        ("Hi.", " ", "Hi."),
        (" <|speaker:0|>Hi.", r"a\1 {s}", r" <|speaker:0|>[a\1 {s}] Hi."),
        (" ", "joyful", " "),  # still refused as empty
    ],
)
def test_they_go_in_front_of_the_text(text, instructions, expected):
    assert written(text, instructions) == expected


@pytest.mark.parametrize("instructions", ["sad] Bye.", "a\nb", "<|a|>", "a" * 501])
def test_those_that_would_break_out_of_the_template_are_refused(instructions):
    with pytest.raises(RequestError, match="instructions"):
        written("Hi.", instructions)


def test_the_server_writes_them_in_as_the_daemon_does(small_models, tmp_path):
    entry = tool(small_models, model="piper", instructions="({s}) ", max_input_chars=20)
    (tmp_path / "config.json").write_text(json.dumps({"tools": [entry]}))
    with serving("--config", tmp_path / "config.json") as server:
        instructed = server.speak(instructions="Softly")
        assert instructed.status_code == 200
        assert instructed.content == server.speak(input="(Softly) Hi.").content != server.speak().content
        words = server.speak(input=" Hi you.", instructions="Softly", word_timestamps=True).json()["words"]
        assert [(each.get("offset"), each.get("length")) for each in words] == [(None, None), (1, 2), (4, 4)]
        assert "too long" in server.speak(instructions="Softly, and slowly").text
