"""Every format becomes the same typed pieces, and nothing is read as markup a second time."""

import pickle

import pytest
from sample_books import written
from support import chunks, script

from kitten_speech.book.plan import plan
from kitten_speech.core.job import Watcher
from kitten_speech.documents.chapters import chapters_of
from kitten_speech.documents.read import read_document
from kitten_speech.models.phoneme.clauses import cut_at_clauses
from kitten_speech.text import source
from kitten_speech.text.blocks import Emotion, Pronunciation, Text, pieces, with_markup
from kitten_speech.text.parse.reader import read_blocks
from kitten_speech.text.passage import Pause, VoiceChange

MIXED = (
    '[sad] Ask <sub alias="sequel">SQL</sub><break time="1s"/>[voice:Luna][Ann](/æn/) for'
    ' <say-as interpret-as="date" format="dm">3/4</say-as>.'
)
PIECES = [
    ("[sad]", Emotion()),
    ("SQL", Pronunciation(respelling="sequel")),
    ("1s", Pause(1)),
    ("[voice:Luna]", VoiceChange("Luna")),
    ("Ann", Pronunciation("æn")),
    ("3/4", Pronunciation(say_as="date", format="dm")),
]


def typed(block):
    return [(words, piece) for words, piece in pieces(block.text) if piece != Text()]


def parts(tmp_path, name, text):
    document = read_document(written(tmp_path, name, text), None, Watcher())
    return [part for chapter in plan(chapters_of(document), speed=1) for part in chapter.parts]


def test_each_piece_has_its_type_and_its_place():
    [block] = read_blocks(source.located(MIXED))
    for (words, piece), (wanted_words, wanted) in zip(typed(block), PIECES, strict=True):
        start, end = source.span(words)
        assert (piece, MIXED[start:end]) == (wanted, words)
        assert wanted_words in words


@pytest.mark.parametrize("name", ["b.md", "b.txt", "b.html"])
def test_a_document_has_the_same_pieces(name, tmp_path):
    [block] = read_document(written(tmp_path, name, MIXED), None, Watcher()).blocks
    assert [piece for _, piece in typed(block)] == [piece for _, piece in PIECES]


@pytest.mark.parametrize("name", ["b.md", "b.html"])
def test_a_books_part_keeps_its_pieces_on_the_way_to_a_worker(name, tmp_path):
    [part] = parts(tmp_path, name, '[sad] A <sub alias="star">*</sub> for <phoneme ph="æn">*Ann*</phoneme>.')
    sent = pickle.loads(pickle.dumps(part.input))
    assert chunks(sent) == ["[sad] A star for Ann."]
    assert "(/æn/)" in chunks(sent, model="piper")[0]


@pytest.mark.parametrize("code", ["[sad]", '<sub alias="no">yes</sub>', "[yes](/nəʊ/)", "[pause:1s]", "1. [3]"])
def test_code_is_text_in_a_request_and_in_a_book(code, tmp_path):
    text = f"`{code}` is how."
    [block] = read_blocks(text)
    assert (with_markup(block.text), typed(block)) == (f"{code} is how.", [])
    [part] = parts(tmp_path, "b.md", text)
    assert chunks(part.input, model="piper") == chunks(text, model="piper")


def test_a_streams_first_clause_keeps_its_pronunciation():
    [[passage]] = script(
        "When [Ann](/æn/) came home that night, the door stood open, and nobody was there.", model="kokoro"
    )
    first, *others = cut_at_clauses(passage.text, str(passage.written), 0)
    assert others
    assert "[Ann](/æn/)" in with_markup(first)


def test_a_pronunciation_stays_one_piece_when_its_words_are_tidied():
    assert chunks("[ann.Lee](/æn/) came.", model="piper") == ["[Ann. Lee](/æn/) came."]


@pytest.mark.parametrize(
    ("html", "said"),
    [
        ('<ol start="3"><li><p>a</p></li><li value="7">b</li></ol>', "Three, a. seven, b."),
        ("It is 2<sup>1</sup><sup>0</sup>.", "It is two to the power of ten."),
        ("Cut 2<sup>3</sup>&frasl;<sub>16</sub> off.", "Cut two and three sixteenths off."),
        ('Now<break strength="weak"/> go.', "Now, go."),
    ],
)
def test_html_means_the_same_in_a_request_and_in_a_document(html, said, tmp_path):
    in_a_book = " ".join(chunk for part in parts(tmp_path, "b.html", html) for chunk in chunks(part.input))
    assert (chunks(html), in_a_book.lower()) == ([said], said.lower())
