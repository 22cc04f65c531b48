import io
import itertools
import json
import shutil
import subprocess
import zipfile

import av
import numpy as np
import pytest
import sample_books
import scipy.signal
import soundfile
import valid_epubs
from commands import Commands, killed_after_writing
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from support import program

from kitten_speech.book.read_along import marking
from kitten_speech.book.read_along.xml import parse_page
from kitten_speech.documents.html_tree import resolve

RATE = 24000
COMMAND = ["book", "3.epub", "-o", "out3.epub"]


@pytest.fixture(scope="module")
def finished(small_models, tmp_path_factory):
    run = Commands(tmp_path_factory.mktemp("read-along"), small_models)
    valid_epubs.version_3(run.folder / "3.epub")
    valid_epubs.version_2(run.folder / "2.epub")
    assert run(*COMMAND).counts == (13, 0)
    shutil.copytree(run.folder / ".out3.epub.parts", run.folder / ".out2.epub.parts")
    assert run("book", "2.epub", "-o", "out2.epub").status == 0
    return run.folder


@pytest.fixture
def run(finished, small_models, tmp_path):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return Commands(tmp_path, small_models)


def text_of(element):
    return " ".join("".join(element.itertext()).split())


def seconds(clock):
    return sum(float(number) * unit for number, unit in zip(clock.split(":"), (3600, 60, 1), strict=True))


def clips(path):
    """List what a reading app would play: each marked text, with its audio's name and its times."""
    found = []
    with zipfile.ZipFile(path) as book:
        for name in sorted(name for name in book.namelist() if name.endswith(".smil")):
            for text, audio in etree.fromstring(book.read(name)).iter("{*}par"):
                page, _, element_id = resolve(name, text.get("src")).partition("#")
                [element] = etree.fromstring(book.read(page)).xpath("//*[@id=$id]", id=element_id)
                times = (seconds(audio.get(edge)) for edge in ("clipBegin", "clipEnd"))
                found.append((text_of(element), resolve(name, audio.get("src")), *times))
    return found


def test_each_sentence_is_marked_in_the_order_of_the_pages(finished):
    assert [text for text, *_ in clips(finished / "out3.epub")] == [
        *("I", "The cart1 left before dawn.", '"Stop!" said Ren\xe9e.', "It rained.", "We", "hid."),
        *("The sea is wide,", "the boat is small.", "We row."),  # the style needs these spans to keep their parent
        *("II", "Salt & sand.", "They came home.", "It had two wheels.", "Both squeaked."),
    ]
    assert [text for text, *_ in clips(finished / "out2.epub")][-2:] == ["Mind the gap\u2014now.", "Saltheavy"]


def test_each_clip_holds_the_speech_of_its_sentence(finished):
    starts = {"I": "chapter-1", "It rained.": "it-rained", "We row.": "we-row", "They came home.": "they-came"}
    starts |= {"The cart1 left before dawn.": "the-cart", "It had two wheels.": "it-had", "Both squeaked.": "both"}
    played = clips(finished / "out3.epub")
    with zipfile.ZipFile(finished / "out3.epub") as book:
        audio = {name: decoded(book.read(name)) for name in {clip[1] for clip in played}}
    for text, name, start, end in (clip for clip in played if clip[0] in starts):
        [part] = finished.glob(f".out3.epub.parts/{starts.pop(text)}*.flac")
        speech = soundfile.read(part)[0]
        origin = scipy.signal.correlate(audio[name], speech).argmax() - len(speech) + 1
        first, last = (origin + np.flatnonzero(np.abs(speech) > 0.05 * np.abs(speech).max())[[0, -1]]) / RATE
        assert start < first < last < end
        assert first - start < 0.3 or text in ("I", "It had two wheels.")  # after a pause, and after "Note on"
    assert not starts
    for name, samples in audio.items():
        times = sorted(clip[2:] for clip in played if clip[1] == name)
        assert all(one[1] == two[0] for one, two in itertools.pairwise(times))
        assert (times[0][0], times[-1][1]) == pytest.approx((0, len(samples) / RATE), abs=0.002)


def decoded(data):
    with av.open(io.BytesIO(data)) as file:
        return np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])


@pytest.mark.parametrize("version", [2, 3])
def test_the_text_and_the_other_files_stay(finished, version):
    with zipfile.ZipFile(finished / f"{version}.epub") as old, zipfile.ZipFile(finished / f"out{version}.epub") as new:
        for name in old.namelist():
            if name.endswith(".xhtml"):
                bodies = [parse_page(book.read(name).decode()).find("{*}body") for book in (old, new)]
                assert "".join(bodies[0].itertext()) == "".join(bodies[1].itertext())
            elif name.endswith(".css") and version == 2:
                assert new.read(name).decode() == valid_epubs.STYLE.replace("tt,", ".was-tt,")
            elif not name.endswith(".opf"):
                assert old.read(name) == new.read(name)


@pytest.mark.slow
@pytest.mark.parametrize("version", [2, 3])
def test_epubcheck_finds_no_fault(finished, version):
    command = [program("java"), "-XX:TieredStopAtLevel=1", "-jar", program("epubcheck"), f"out{version}.epub"]
    subprocess.run([*command, "--json", f"{version}.json"], cwd=finished, capture_output=True)
    report = json.loads((finished / f"{version}.json").read_text())
    assert report["publication"]["ePubVersion"].startswith("3")
    assert [each["message"] for each in report["messages"] if each["ID"] != "PKG-010"] == []  # the source's space


def test_it_resumes_and_comes_out_the_same(run, tmp_path):
    before = (tmp_path / "out3.epub").read_bytes()
    (tmp_path / "out3.epub").unlink()
    next(tmp_path.glob(".out3.epub.parts/we-row*")).unlink()
    with killed_after_writing("results.jsonl"):
        assert run(*COMMAND).status == 137
    assert run(*COMMAND).counts == (1, 12)
    assert (tmp_path / "out3.epub").read_bytes() == before


def test_only_the_chosen_and_unskipped_text_is_marked(run, tmp_path):
    assert run(*COMMAND, "--chapters", 2, "--skip", "notes").counts == (0, 3)
    assert [text for text, *_ in clips(tmp_path / "out3.epub")] == ["II", "Salt & sand.", "They came home."]


def test_a_page_that_is_not_well_formed_is_mended(run, tmp_path):
    sample_books.epub_of(tmp_path / "3.epub", {"a.html": "<p>Salt & sand.<br> They came <i>home.<p>We row."})
    assert run(*COMMAND).status == 0
    assert [text for text, *_ in clips(tmp_path / "out3.epub")] == ["Salt & sand.", "They came home.", "We row."]


def test_a_file_that_is_listed_again_with_a_fragment_is_listed_once(run, tmp_path):
    with zipfile.ZipFile(tmp_path / "3.epub") as book:
        files = {name: book.read(name) for name in book.namelist()}
    [package] = (name for name in files if name.endswith(".opf"))
    again = b'<item id="again" href="text/two.xhtml#end" media-type="application/xhtml+xml"/></manifest>'
    listed = files[package].replace(b"</manifest>", again).replace(b"</spine>", b'<itemref idref="again"/></spine>')
    sample_books.write_zip(tmp_path / "3.epub", files | {package: listed})
    before = clips(tmp_path / "out3.epub")
    assert run(*COMMAND).counts == (0, 13)
    assert clips(tmp_path / "out3.epub") == before
    with zipfile.ZipFile(tmp_path / "out3.epub") as book:
        assert b"again" not in book.read(package)


def test_what_cannot_be_done_is_refused_before_any_speech(run, tmp_path):
    (tmp_path / "b.md").write_text("Hi.")
    assert "is made from an EPUB" in run.refusal("book", "b.md", "-o", "b.epub")
    assert "would overwrite the book itself" in run.refusal("book", "3.epub", "-o", "3.epub")
    assert "has read-along audio already" in run.refusal("book", "out3.epub", "-o", "b.epub")
    sample_books.epub_of(tmp_path / "deep.epub", {"a.html": "<i>" * 3000 + "This is nested too deeply for any reader."})
    assert "is not XHTML" in run.refusal("book", "deep.epub", "-o", "b.epub")
    assert "For --subtitles" in run.refusal(*COMMAND, "--subtitles", "srt")


def _element(content):
    return st.tuples(st.sampled_from(["em", "a", "div", "span"]), st.lists(content, max_size=4)).map(
        lambda drawn: f"<{drawn[0]}>{''.join(drawn[1])}</{drawn[0]}>"
    )


@pytest.mark.unit
@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.recursive(st.sampled_from(["ab", " ", "c d", "<br/>", "<!--x-->"]), _element, max_leaves=15), st.data())
def test_the_marked_elements_hold_exactly_their_sentences(body, data):
    root = parse_page(f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{body}</body></html>')
    text = root.xpath("string()")
    steps = data.draw(st.lists(st.booleans(), min_size=len(text), max_size=len(text)))
    owners = np.cumsum(steps, dtype=np.int32)
    targets = marking.mark(root, text, owners, fixed={"a"})
    marked = [(each.sentence, root.xpath("string(//*[@id=$id])", id=each.id)) for each in targets]
    letters = [(sentence, letter) for sentence, words in marked for letter in words if letter != " "]
    assert letters == [(sentence, letter) for sentence, letter in zip(owners, text, strict=True) if letter != " "]
    assert root.xpath("string()") == text
