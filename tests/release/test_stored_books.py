"""Books that commit 7ef0346 stored are ours, and lose no file. It wrote data/book-*: never change those."""

import os
import shutil
import time
from pathlib import Path

import av
import pytest
from commands import Commands, contents, names

from kitten_speech.batch.results import read_results, write_results
from kitten_speech.book.plan import plan
from kitten_speech.documents.chapters import Chapter
from kitten_speech.documents.document import prose_block

DATA = Path(__file__).parent / "data"
TRACKS = ["book", "tide.md", "-o", "tracks"]
BOOKS = {  # the command that made each, how many parts it has yet to speak, and how many it has finished
    "book-interrupted": (["book", "door.md"], 2, 4),
    "book-m4b": (["book", "snow.md"], 0, 4),
    "book-mp3": (TRACKS, 0, 4),
}


@pytest.fixture
def stored(small_models, tmp_path):
    def copy(name):
        shutil.copytree(DATA / name, tmp_path, dirs_exist_ok=True, copy_function=shutil.copy)
        return Commands(tmp_path, small_models)

    return copy


def add_a_preface(source):
    source.write_text("# Preface\n\nRead on.\n\n" + source.read_text())


@pytest.mark.parametrize("name", BOOKS)
def test_the_same_command_resumes_and_loses_no_file(stored, tmp_path, name):
    run, (command, left, finished) = stored(name), BOOKS[name]
    assert run(*command).counts == (left, finished)
    before, after = contents(DATA / name), contents(tmp_path)
    assert {each for each in before if not each.endswith(".tmp")} <= set(after)
    assert all(after[each] == data for each, data in before.items() if each.endswith(".flac"))
    assert run(*command, "--loudness", -20).counts == (0, left + finished)


def test_the_interrupted_book_comes_out_whole(stored, tmp_path):
    stored("book-interrupted")("book", "door.md")
    with av.open(tmp_path / "door.m4b") as file:
        assert [chapter["metadata"]["title"] for chapter in file.chapters()] == ["One", "Two"]


def test_another_book_is_refused(stored, tmp_path):
    stored("book-m4b")
    run = stored("book-mp3")
    assert "tracks holds another book" in run.refusal("book", "snow.md", "-o", "tracks")
    shutil.copy(tmp_path / "tide.md", tmp_path / "snow.md")
    assert "snow.m4b holds another book" in run.refusal("book", "snow.md")


def test_some_chapters_leave_the_others(stored, tmp_path):
    assert "holds the chapter One" in stored("book-m4b").refusal("book", "snow.md", "--chapters", 2)
    run = stored("book-mp3")
    add_a_preface(tmp_path / "tide.md")
    assert run(*TRACKS, "--chapters", 1).counts == (2, 0)
    assert names(tmp_path / "tracks") == ["01 One.mp3", "01 Preface.mp3", "02 Two.mp3"]
    assert run(*TRACKS).counts == (0, 6)
    assert names(tmp_path / "tracks") == ["01 Preface.mp3", "02 One.mp3", "03 Two.mp3"]


def test_tracks_are_known_by_their_tags_if_the_run_was_killed_before_it_listed_them(stored, tmp_path):
    run = stored("book-mp3")
    (tmp_path / "tracks/.parts/tracks.json").unlink()
    assert run(*TRACKS).counts == (0, 4)


def test_files_that_the_user_has_put_there_or_changed_are_refused(stored, tmp_path):
    run = stored("book-interrupted")
    (tmp_path / "door.m4b").write_text("mine")
    assert "door.m4b exists" in run.refusal("book", "door.md")
    shutil.copy(DATA / "book-m4b/snow.m4b", tmp_path / "door.m4b")
    assert "door.m4b exists" in run.refusal("book", "door.md")
    stored("book-mp3")
    os.utime(tmp_path / "tracks/02 Two.mp3", (time.time() + 3600,) * 2)
    assert "02 Two.mp3 exists" in run.refusal(*TRACKS)
    (tmp_path / "tracks/01 One.mp3").write_text("mine")
    assert "01 One.mp3 exists" in run.refusal(*TRACKS)


def test_a_part_that_was_stored_as_cut_is_spoken_with_another_seed(stored, tmp_path):
    run, parts = stored("book-m4b"), tmp_path / ".snow.m4b.parts"
    results = read_results(parts)
    [cut] = [result for name, result in results.items() if name.startswith("snow-fell")]
    cut["finish_reason"] = "length"
    write_results(parts, results)
    assert run("book", "snow.md").counts == (1, 3)
    assert read_results(parts)[cut["id"]]["seed"] != cut["seed"]
    assert run("book", "snow.md").counts == (0, 4)


def test_a_batch_of_the_first_release_is_ours_to_speak_again(stored, tmp_path):
    run = stored("batch-piper")
    assert run("batch", DATA / "batch-piper.csv", "-o", ".", "--speed", 2).counts == (2, 0)
    assert not list(tmp_path.rglob("*.srt"))


def test_a_part_with_angle_brackets_keeps_its_name():
    [chapter] = plan([Chapter(1, "One", [prose_block("Use <b> and &amp; here.")])], speed=1)
    assert [part.id for part in chapter.parts] == ["use-60-b-and-38-amp-here-28ddcb16bf75d9c8"]


def test_text_that_is_now_skipped_or_said_in_another_way_loses_no_file(stored, tmp_path):
    run, before = stored("book-mp3"), contents(DATA / "book-mp3")
    paragraphs = [line for line in (tmp_path / "tide.md").read_text().splitlines() if line[:1].isalpha()]
    pictures = "".join(f"![{paragraph}](a.png)\n\n" for paragraph in paragraphs)
    (tmp_path / "tide.md").write_text(f"{pictures}# IV\n\nIt is new.\n")
    assert [run(*TRACKS).counts for _ in range(2)] == [(2, 0), (0, 2)]
    after = contents(tmp_path)
    assert all(after[name] == data for name, data in before.items() if name.endswith((".flac", ".mp3")))
