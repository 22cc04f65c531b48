"""`kitten-speech text --left-out`."""

import json

from typer.testing import CliRunner

from kitten_speech.cli import app
from kitten_speech.text.clean import omissions_in
from kitten_speech.text.omission import Omission


def left_out(*arguments):
    result = CliRunner().invoke(app, ["text", "--left-out", *arguments], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_each_omission_is_listed_once_with_its_reason():
    text = "Plan.</think>Pay ~~$50~~ <del>$40</del> $30.[1] 😀 It is [here](http://a.example) in 北京.² <!-- a -->"
    found = json.loads(left_out(text + "<tool_call>{}</tool_call>", "--json", "--model", "piper"))
    assert {each["text"]: each["reason"] for each in found} == {
        "Plan.": "thinking",
        "~~$50~~": "struck out",
        "<del>$40</del>": "struck out",
        "[1]": "citation mark",
        "²": "citation mark",
        "😀": "emoji",
        "http://a.example": "link's address",
        "北京": "Chinese script, which the voice cannot speak",
        "<!-- a -->": "comment",
        "<tool_call>{}</tool_call>": "tool call",
    }
    assert len(found) == 10


def test_the_table_counts_repeats_and_sends_a_terminal_no_codes():
    assert left_out("Hi 😀 there 😀 <!-- a\n\x1b[2J -->").splitlines() == [
        "WHY      TIMES  LEFT OUT",
        "comment      1  <!-- a \\x1b[2J -->",
        "emoji        2  😀",
    ]


def test_a_text_of_which_all_or_nothing_is_left_out():
    assert "<think>So I" in left_out("<think>So I")
    assert left_out("Hello.") == "Nothing is left out.\n"


def test_the_omissions_of_a_books_parts():
    assert omissions_in(["One.[1]", "Two 😀"]) == [Omission("[1]", "citation mark"), Omission("😀", "emoji")]
