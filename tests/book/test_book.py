import json
import re
import subprocess

import av
import numpy as np
import pyloudnorm
import pytest
import sample_books as books
import scipy.signal
import soxr
from support import CLI, decode_audio, read_pcm, run_cli, wait_for

from kitten_speech.audio.loudness import at_loudness
from kitten_speech.book.cover import read_cover
from kitten_speech.book.plan import Part, choose, plan
from kitten_speech.documents.chapters import chapters_of
from kitten_speech.documents.plain import read_markdown
from kitten_speech.errors import RequestError

RATE = 24000


def lufs(samples):
    return pyloudnorm.Meter(RATE).integrated_loudness(samples)


def true_peak_db(samples):
    return 20 * np.log10(np.abs(soxr.resample(samples, RATE, 8 * RATE)).max())


def audio_of(path):
    return decode_audio(path.read_bytes()) / 32768


def silences(samples):
    """The lengths of those over 0.6 s."""
    gaps = np.diff(np.flatnonzero(np.abs(samples) > 0.005)) / RATE
    return gaps[gaps > 0.6]


def planned(text, speed=1):
    return plan(chapters_of(read_markdown(text)), speed)


@pytest.fixture
def book(small_models, tmp_path):
    def run(*arguments):
        done = run_cli("book", *arguments, "--model", "piper", "--weights", small_models, cwd=tmp_path)
        assert done.returncode == 0, done.err
        return tuple(map(int, re.search(r"(\d+) spoken, (\d+) up to date", done.err).groups()))

    return run


def test_an_m4b_has_its_tags_chapters_pauses_and_loudness(book, tmp_path):
    assert book(books.epub(tmp_path / "salt.epub")) == (7, 0)
    samples = audio_of(tmp_path / "salt.m4b")
    with av.open(tmp_path / "salt.m4b") as file:
        assert (file.metadata["title"], file.metadata["artist"]) == (books.TITLE, books.AUTHOR)
        chapters = file.chapters()
        assert bytes(next(file.demux(video=0))) == books.picture()
    assert [each["metadata"]["title"] for each in chapters] == ["Leaving", "Arriving"]
    edges = [[round(each[edge] * each["time_base"] * RATE) for edge in ("start", "end")] for each in chapters]
    assert edges[-1][1] == pytest.approx(len(samples), abs=0.1 * RATE)
    first, second = (samples[start:end] for start, end in edges)
    # After a heading, at a scene break, before the notes, and after the announcement of one.
    assert silences(first) == pytest.approx([1.3, 2.0, 2.0, 0.8], abs=0.2)
    assert not np.abs(second[: RATE * 4 // 10]).max() > 0.005
    assert [lufs(first), lufs(second)] == pytest.approx([-18, -18], abs=0.5)
    assert true_peak_db(samples) < -1


def test_only_what_changed_is_spoken_again(book, tmp_path):
    source, words = tmp_path / "b.md", tmp_path / "words.txt"
    source.write_text("# A/B: <one>?\n\nIt uses SQL.\n\nIt is fast.\n\n# Two\n\nThe end.")
    words.write_text("GUI = gooey")
    flags = [source, "-o", "out", "--lexicon", words]
    assert book(*flags, "--chapters", 2) == (2, 0)
    assert book(*flags) == (3, 2)
    source.write_text(source.read_text().replace("# Two\n", "# Last\n\nA new line.\n"))
    words.write_text("GUI = gooey\nSQL = sequel")
    (tmp_path / "out/mine.mp3").write_text("not the book's")
    (tmp_path / "c.gif").write_bytes(books.picture("GIF"))
    assert book(*flags, "--loudness", -23, "--cover", "c.gif", "--author", "Me") == (3, 3)

    assert sorted(path.name for path in tmp_path.glob("out/*.mp3")) == ["01 A B one.mp3", "02 Last.mp3", "mine.mp3"]
    assert len(list(tmp_path.glob("out/.parts/*.flac"))) == 6
    with av.open(tmp_path / "out/02 Last.mp3") as file:
        assert [file.metadata[key] for key in ("title", "album", "artist", "track")] == ["Last", "b", "Me", "2/2"]
        assert file.streams.video[0].codec_context.name == "png"
    assert lufs(audio_of(tmp_path / "out/02 Last.mp3")) == pytest.approx(-23, abs=1)


@pytest.mark.slow
def test_a_killed_book_resumes_and_comes_out_the_same(book, small_models, tmp_path):
    (tmp_path / "b.txt").write_text("\n\n".join(f"This is paragraph {number} of the book." for number in range(30)))
    command = [CLI, "book", "b.txt", "--model", "piper", "--weights", small_models, "--threads", "1"]
    results = tmp_path / ".b.m4b.parts/results.jsonl"
    with subprocess.Popen(command, cwd=tmp_path) as process:
        wait_for(lambda: results.exists() and results.read_text().count("\n") >= 5, 60)
        process.kill()
    done = results.read_text().count("\n")
    assert not (tmp_path / "b.m4b").exists()
    assert book("b.txt", "--threads", 1) == (30 - done, done)
    assert book("b.txt", "--threads", 1, "--workers", 2, "-o", "again.m4b") == (30, 0)
    assert (tmp_path / "b.m4b").read_bytes() == (tmp_path / "again.m4b").read_bytes()


@pytest.mark.thorough
def test_kokoros_voices_are_equally_loud(kokoro_weights, tmp_path):
    voices = ["af_heart", "af_nicole", "am_onyx", "bm_george", "af_sky"]
    text = "".join(f"# [voice:{name}] Voice {number}\n\n{books.FIRST}\n\n" for number, name in enumerate(voices))
    (tmp_path / "b.md").write_text(text)
    done = run_cli("book", "b.md", "-o", "out", "--model", "kokoro", "--weights", kokoro_weights, cwd=tmp_path)
    tracks = [audio_of(path) for path in tmp_path.glob("out/*.mp3")]
    assert [lufs(each) for each in tracks] == pytest.approx([-18] * 5, abs=0.5), done.err
    assert max(map(true_peak_db, tracks)) < -1


def test_list_needs_no_model_and_writes_nothing(tmp_path):
    (tmp_path / "b.md").write_text(
        "# One\n\n" + "A sentence of some forty characters, say. " * 200 + "\n\n# Two\n\nHi."
    )
    done = run_cli("book", "b.md", "--list", cwd=tmp_path)
    assert re.search(r"(?m)^1 +0:0[89]:\d\d +One\n2 +0:00:0\d +Two\nall", done.out), done.out
    assert [path.name for path in tmp_path.iterdir()] == ["b.md"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "b.mp3"], "or a folder for MP3s"),
        (["-o", "b.md"], "would overwrite"),
        (["-o", "nowhere/b.m4b"], "folder is missing"),
        (["--cover", "b.md"], "not a picture"),
        (["--loudness", "nan"], "-36 to -14"),
        (["--voice", "Nobody"], "unknown voice"),
        (["--model", "breeze-tts-2"], "invent a voice for each paragraph"),
    ],
)
def test_a_mistake_is_refused_before_any_work(flags, message, tmp_path):
    (tmp_path / "b.md").write_text("Hi.")
    done = run_cli("book", "b.md", *flags, cwd=tmp_path)
    assert (done.returncode, message in done.err) == (2, True), done.err
    assert [path.name for path in tmp_path.iterdir()] == ["b.md"]


def test_chapters_are_chosen_by_number():
    chapters = planned("".join(f"# C{number}\n\nHi.\n\n" for number in range(8)))
    assert [each.number for each in choose(chapters, "7, 2-5,3")] == [2, 3, 4, 5, 7]
    assert [each.number for each in choose(chapters, "7-")] == [7, 8]
    for wrong in ("0", "9", "5-2", "1,,2", "one", ""):
        with pytest.raises(RequestError):
            choose(chapters, wrong)


def test_voices_emotions_and_exact_pauses_hold_across_parts():
    one, two = planned("# One\n\n[sad] Alas. [pause:3s]\n\nStill. [voice:Luna] Hi.\n\n# Two\n\nAnd.", speed=2)
    items = [each if isinstance(each, Part) else each.seconds for each in one.items]
    assert items[:5] == [0.25, Part("One", ""), 0.65, Part("[sad] Alas.", ""), 3.0]
    assert one.parts[-2:] == [Part("[sad] Still.", ""), Part("Hi.", "Luna")]
    assert two.parts == [Part("Two", "Luna"), Part("And.", "Luna")]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP"])
def test_a_cover_may_be_any_usual_picture(kind):
    cover = read_cover(books.picture(kind))
    assert (cover.codec, cover.width, cover.height) == ("mjpeg" if kind == "JPEG" else "png", 60, 90)


@pytest.mark.parametrize("target", [-36, -18, -14])
@pytest.mark.parametrize("gain", [0.05, 2])
def test_loudness_is_met_without_moving_or_clipping_the_speech(piper, target, gain):
    samples = piper.speak(books.FIRST, seed=1).samples * np.float32(gain)
    levelled = at_loudness(samples, RATE, target)
    assert lufs(levelled) == pytest.approx(target, abs=0.5)
    assert true_peak_db(levelled) < -2
    assert scipy.signal.correlate(levelled, samples).argmax() == len(samples) - 1  # no delay


@pytest.mark.parametrize(
    ("command", "written"),
    [
        (["book", "b.txt", "-o", "b.m4b"], "b.m4b"),
        (["book", "b.txt", "-o", "out"], "out/*.mp3"),
        (["say", "-f", "b.txt", "--seed", 1, "-o", "b.mp3"], "b.mp3"),
        (["say", "-f", "b.txt", "--seed", 1, "-o", "b.ogg"], "b.ogg"),
        (["batch", "m.jsonl", "-o", "out", "--format", "mp3"], "out/*.mp3"),
    ],
)
def test_loud_hisses_stay_under_the_ceiling_after_encoding(command, written, small_models, tmp_path):
    text = "Six distant strangers sleep. She sells salt, sauces and sea shells. Sisters insist, so business ceases. "
    (tmp_path / "b.txt").write_text(text)
    (tmp_path / "m.jsonl").write_text(json.dumps({"id": "a", "input": text, "seed": 1}))
    done = run_cli(*command, "--loudness", -14, "--model", "piper", "--weights", small_models, cwd=tmp_path)
    assert done.returncode == 0, done.err
    (path,) = tmp_path.glob(written)
    assert true_peak_db(audio_of(path)) < -1


def test_silence_and_a_click_are_left_in_peace():
    assert not at_loudness(np.zeros(99, "f4"), RATE, -18).any()
    assert np.abs(at_loudness(np.ones(3, "f4"), RATE, -18)).max() < 1


def test_say_and_batch_take_a_loudness_and_more_formats(small_models, piper, tmp_path):
    flags = ["--model", "piper", "--weights", small_models, "--threads", 2]
    say = ["say", books.FIRST, "--seed", 1, *flags]
    for name in ("a.m4a", "a.ogg"):
        assert run_cli(*say, "-o", name, "--loudness", -20, cwd=tmp_path).returncode == 0
        assert lufs(audio_of(tmp_path / name)) == pytest.approx(-20, abs=0.5)
    piped = decode_audio(run_cli(*say, "-o", "-", "--format", "m4a").stdout)
    assert len(piped) / RATE == pytest.approx(piper.speak(books.FIRST, seed=1).duration, abs=0.15)

    (tmp_path / "m.jsonl").write_text(json.dumps({"id": "a", "input": books.FIRST}))
    for target in (-30, -16):  # a change is a reason to speak again
        assert "1 spoken" in run_cli("batch", "m.jsonl", "-o", "o", "--loudness", target, *flags, cwd=tmp_path).err
        assert lufs(read_pcm(tmp_path / "o/a.wav") / 32768) == pytest.approx(target, abs=0.5)
