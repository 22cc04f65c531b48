"""Every word of prose is spoken, and nothing that is hidden is: in a whole text, and in one that arrives in pieces."""

import re
import textwrap
import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import chunks, placed_words, script

from kitten_speech.core.job import Cancelled, Job
from kitten_speech.text.parse import feed, unfinished
from kitten_speech.text.parse.reader import read_blocks

# Each @ becomes a word of prose that occurs nowhere else.
INLINE = [
    *(
        "@",
        "@.",
        "@, @!",
        "**@ @**",
        "*@. @*",
        "~~secret. Secret~~",
        "<del>secret</del>",
        "`@`",
        "`@ | @`",
        "[@. @](http://secret.example/a)",
    ),
    *("![@](secret.png)", "<b>@</b>", "<i>@. @</i>", "<name>@</name>@", "(((@. " + "@ " * 12 + "@)))", "$5 @ $9"),
    *("@[1]", "<laugh> @", "<!-- secret. secret -->", "<think>secret. Secret.\n\nsecret</think>", "(@)", '"@"'),
    *('@ <script src="a.js"> to @', "@ <style scoped> in @", "@ <textarea> @", "@ <think> tags @", "@ < @", "@ & @"),
    *('<sub alias="@. @">secret</sub>', "\\(x + 1\\) @", "[ @", "@ <? @", "<style>.secret{}</style>"),
]
BLOCKS = [
    *("%", "# %", "> %", "> > %\n> %", "- %\n- %", "1. %\n   - %\n2. %", "%\n%", "    %", "%\n===", "---\n\n%"),
    *("| @ | @ |\n|---|---|\n| `@ | @` | @ | @ |", "@ | @\n-|-\n@ | @", "```\n@\n@\n```", "<div>\n%\n</div>"),
    *("[@]: @", "<ul><li>%<li>%</ul>", "<details><summary>@</summary>\n\n%\n</details>", "- " * 60 + "%"),
    "".join("  " * depth + "- @\n" for depth in range(30)),
    ">" * 70 + " %",
]


@st.composite
def documents(draw):
    def inline(_):
        return "@ " + " ".join(draw(st.lists(st.sampled_from(INLINE), min_size=1, max_size=3)))

    blocks = draw(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=5))
    front_matter = draw(st.sampled_from(["", "---\ntitle: secret. Secret\ntags:\n  - secret\n---\n"]))
    words = []

    def word(_):
        words.append("zq" + "".join(chr(ord("a") + int(digit)) for digit in str(len(words))))
        return words[-1]

    return front_matter + re.sub("@", word, re.sub("%", inline, "\n\n".join(blocks))), words


@pytest.mark.parametrize("unit", ["[Footnote 1: a ", "[Footnote 1:\n", "[Footnote 1: a. B\n", "((( a b "])
def test_markup_that_is_never_closed_is_looked_at_only_now_and_then(unit, monkeypatch):
    looks, is_unfinished = [], unfinished.is_unfinished
    monkeypatch.setattr(unfinished, "is_unfinished", lambda text: looks.append(text) or is_unfinished(text))
    assert "".join(feed.sections(unit * 8000)) == unit * 8000
    assert len(looks) < 800


def in_pieces(text, random):
    places = sorted(random.sample(range(len(text)), min(len(text), random.choice([3, 30, 300]))))
    return [text[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]


@settings(max_examples=150)
@given(documents(), st.randoms(use_true_random=True))
def test_all_prose_is_spoken_and_nothing_hidden(document, random):
    text, words = document
    pieces = in_pieces(text, random)
    for source in (text, iter(pieces)):
        said = " ".join(chunks(source)).lower()
        assert re.findall("zq[a-j]+", said) == words
        assert "secret" not in said
    assert list(feed.finished_sentences(pieces)) == list(feed.finished_sentences([text]))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("<!-- never closed. More words.", "Never closed. More words."),
        ("Open with <!-- always. Then <!-- gone --> more.", "Open with always. Then more."),
        ("Wrap it in <script> and </script> there.", "Wrap it in script and there."),
        ("Write `<think>` first, words, `</think>` last.", "Write think first, words, slash think last."),
        ("---\n\nA rule: no front matter.\n\n---\nMore.", "A rule: no front matter. More."),
        ("---\nNote: first\nThis is prose.\n---\nMore.", "Note: first This is prose. More."),
        ("\ufeff---\r\ntitle: Gone\r\n---\r\nBody.", "Body."),
    ],
)
def test_markup_that_is_mentioned_or_left_open_hides_nothing(text, wanted):
    assert " ".join(chunks(text)) == wanted
    assert " ".join(chunks(iter(text))) == wanted


def test_a_long_comment_in_a_book_stays_hidden():
    assert chunks("Start. <!--" + "Secret words.\n\n" * 5000 + "--> End.") == ["Start. End."]


@pytest.mark.parametrize("fence", ["```", "~~~~"])
@pytest.mark.parametrize("indent", ["", "   "])
def test_arriving_code_ends_where_its_fence_does(fence, indent):
    code = textwrap.indent(f"{fence}sh\nask. [sad] ~~this~~\n\nstop\n{fence}\n", indent)
    text = f"1. Run\n{code}See [more](http://secret.example). Done."
    whole, arriving = (re.findall(r"\w+", " ".join(chunks(each)).lower()) for each in (text, iter(text)))
    assert whole == arriving == ["one", "run", "ask", "sad", "this", "stop", "see", "more", "done"]


def test_a_code_block_may_be_longer_than_a_section():
    code = "go\n\n" * 10_000
    assert [block.text for block in read_blocks(f"```\n{code}```\nSee [more](http://a.example).")][-2:] == [
        "go",
        "See more.",
    ]


@pytest.mark.parametrize("code", ["`[`", "`` ` ``", "`~~a`", "`$x`", "`(((`"])
def test_a_mark_in_code_does_not_hold_up_its_sentence(code):
    assert feed.SentenceBuffer().add(f"Type {code} first. Then") == [f"Type {code} first."]


def test_a_long_emphasis_arrives_whole():
    text = "(((" + "It goes on and on. " * 10 + "Stop))) now."
    assert chunks(iter(text)) == [text]


def test_a_price_does_not_hold_up_its_sentence():
    assert feed.SentenceBuffer().add("It costs $5. Or a [link](a) does. And") == [
        "It costs $5.",
        "Or a [link](a) does.",
    ]


def test_a_cancel_reaches_the_parser(monkeypatch):
    def endless(text, **settings):
        threading.Timer(0.01, job.cancel).start()
        for _ in range(2000):
            time.sleep(0.005)
        pytest.fail("the parser was not stopped")

    job = Job()
    monkeypatch.setattr("kitten_speech.text.parse.markdown.parse", endless)
    with pytest.raises(Cancelled):
        list(script("Hi.", job=job))


@settings(max_examples=40, deadline=None)
@given(documents(), st.randoms())
def test_no_word_of_prose_points_elsewhere(document, random):
    text, _ = document
    for source in (text, in_pieces(text, random)):
        for word in placed_words(source):
            assert re.findall("zq[a-j]+", text[word.offset : word.offset + word.length]) == re.findall(
                "zq[a-j]+", word.word
            )
