"""What arriving text gives out at a flush, and after a silence."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitten_speech.text.arriving import FLUSH, SILENCE, SILENCE_AFTER_A_NUMBER_S, SILENCE_S, SilenceWatch
from kitten_speech.text.parse.feed import SentenceBuffer, finished_sentences

pytestmark = pytest.mark.unit


def given_out(fragments):
    buffer = SentenceBuffer()
    return [sentence for fragment in fragments for sentence in buffer.add(fragment) if sentence is not FLUSH]


@pytest.mark.parametrize(
    "text",
    ["Let me check that for you.", "Ready?", "One moment...", 'She said "wait."', "**On it!**", "请稍等。", "एक क्षण।"],
)
def test_a_silence_ends_a_finished_sentence(text):
    watch = SilenceWatch()
    for character in text:
        watch.add(character)
    assert (given_out(text), given_out([*text, SILENCE]), watch.patience_s) == ([], [text], SILENCE_S)


@pytest.mark.parametrize(
    "text", ["Let me check", "Ask Dr.", "By J.", "1.", "See [the docs.", "Run `a.", "<think>Hmm.", "<!-- Not this."]
)
def test_a_silence_ends_nothing_else(text):
    assert given_out([text, SILENCE]) == []


def test_a_number_gets_longer_to_go_on():
    watch, patience = SilenceWatch(), []
    for fragment in ("It costs 3", ".", "", "50", "!", SILENCE, ""):
        watch.add(fragment)
        patience.append(watch.patience_s)
    assert patience == [None, SILENCE_AFTER_A_NUMBER_S, SILENCE_AFTER_A_NUMBER_S, None, SILENCE_S, None, None]


@pytest.mark.parametrize("text", ["Let me check", "See for yourself", "Ask Dr.", "Run `ls`", "Here they are:"])
def test_a_flush_gives_out_all(text):
    assert given_out([text, FLUSH, FLUSH]) == [text]


@pytest.mark.parametrize("hidden", ["<think>Secret. More</think>", '<tool_call>{"name": "Secret."}</tool_call>'])
@pytest.mark.parametrize("mark", [FLUSH, SILENCE])
def test_no_mark_gives_out_what_is_hidden(hidden, mark):
    text = f"One moment.{hidden}Done."
    for at in range(len("One moment."), len(text) - len("Done")):
        assert [each for each in finished_sentences([text[:at], mark, text[at:]]) if each] == ["One moment.", "Done."]


def test_code_stays_code_after_a_flush():
    assert given_out(["```\nfirst", FLUSH, "\n[pause:1s]", FLUSH])[-1] == "```\n[pause:1s]"


@given(st.lists(st.sampled_from(["Hi", " ", ". ", ".", "3", "f", "\n", "`", "[a", "](b)", "!", FLUSH, SILENCE])))
def test_marks_lose_no_character(fragments):
    kept = "".join(finished_sentences(fragments, is_markdown=False))
    assert "".join(kept.split()) == "".join("".join(fragments).split())
