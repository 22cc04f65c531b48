import json
import os
import re
import signal
import subprocess
import tracemalloc

import psutil
import pytest
from support import CLI, FIXTURES, gone, loopback_only, read_pcm, run_cli, wait_for

from kitten_speech.batch.manifest import read_rows
from kitten_speech.batch.render import Renderer, Settings
from kitten_speech.errors import RequestError
from kitten_speech.job import Watcher
from kitten_speech.models.catalog import KITTEN2, MODELS


def rows_of(path, content, offered=KITTEN2):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_rows(path, offered, {}, Watcher())


@pytest.mark.parametrize(
    "content",
    [
        'id,input,voice,seed\r\n007,"Café, ""au""\r\nlait",luna,5\r\n,,,\r\n'.encode("utf-8-sig"),
        'sep=;\nID ; Input;Voice;Seed;\n007;"Café, ""au""\nlait";Luna;5,0;\n'.encode("cp1252"),
        'seed\tid\tinput\tvoice\tnotes\n5\t007\t"Café, ""au""\nlait"\tLuna\tx\n'.encode("utf-16"),
        '\n{"id": "007", "input": "Café, \\"au\\"\\nlait", "voice": "Luna", "seed": 5, "preset": null}\r\n'.encode(
            "utf-8-sig"
        ),
    ],
)
def test_manifests_as_people_save_them(tmp_path, content):
    [row] = rows_of(tmp_path / "m.csv", content)
    assert (row.id, row.request.input, row.request.voice, row.request.seed) == ("007", 'Café, "au"\nlait', "Luna", 5)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("../b,Hi.", "not a plain file name"),
        ("/b,Hi.", "not a plain file name"),
        ("a\\..\\b,Hi.", "not a plain file name"),
        ("A,Hi.", "also that of row 2"),
        (",Hi.", "id is missing"),
        ("b,", "input is empty"),
        ("b,Hi.,Lunna", "Did you mean Luna"),
        ("b,Hi.,,1.2E+19", "seed"),
        ("b,Hi, you, and, you", "more cells"),
        ('b,"Hi.', "quote is not closed"),
    ],
)
def test_an_error_names_its_row(tmp_path, row, message):
    with pytest.raises(RequestError, match=f"row 3: .*{message}"):
        rows_of(tmp_path / "m.csv", f"id,input,voice,seed\na,Hi.\n{row}\n")


def test_every_error_is_listed_at_once(tmp_path):
    with pytest.raises(RequestError, match=r"(?s)line 1: not a JSON.*line 3: unknown column 'voise'.*line 4: input"):
        rows_of(tmp_path / "m.jsonl", '[1]\n\n{"id": 1, "input": "Hi.", "voise": "x"}\n{"id": 2, "input": 3}')


@pytest.fixture
def batch(small_models, tmp_path):
    def command(out="out", source="m.jsonl"):
        return [
            "batch",
            tmp_path / source,
            "-o",
            tmp_path / out,
            "--model",
            "piper",
            "--weights",
            small_models,
            "--threads",
            "1",
        ]

    return command


def write_manifest(folder, texts):
    (folder / "m.jsonl").write_text(
        "".join(json.dumps({"id": name, "input": text}) + "\n" for name, text in texts.items())
    )


def results(folder):
    return {each["id"]: each for each in map(json.loads, (folder / "results.jsonl").read_text().splitlines())}


def audio(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.wav")}


def test_a_second_run_redoes_only_what_is_missing_changed_or_failed(batch, tmp_path):
    texts, out = (
        {"same": "One.", "bad": "...", "changed": "Two.", "lost": "Three.", "sub/damaged": "Four."},
        tmp_path / "out",
    )
    write_manifest(tmp_path, texts)
    first = run_cli(*batch())
    assert (first.returncode, "4 spoken, 0 up to date, 1 failed" in first.err) == (1, True)
    assert "nothing to speak" in results(out)["bad"]["error"]
    assert results(out)["same"]["duration_s"] == round(len(read_pcm(out / "same.wav")) / 24000, 3)

    before, written = audio(out), (out / "same.wav").stat().st_mtime_ns
    write_manifest(tmp_path, texts | {"bad": "Good.", "changed": "Twenty."})
    (out / "lost.wav").unlink()
    (out / "sub/damaged.wav").write_bytes(b"x")
    second = run_cli(*batch())
    assert (second.returncode, "4 spoken, 1 up to date, 0 failed" in second.err) == (0, True)
    assert (out / "same.wav").stat().st_mtime_ns == written
    assert [name for name, data in before.items() if audio(out)[name] != data] == ["changed.wav"]
    assert "5 spoken" in run_cli(*batch(), "--speed", 2).err


MANY = {f"row{n}": f"{FIXTURES['F1']['input']} This is row {n}." for n in range(12)}


def test_a_killed_pool_resumes_and_gives_the_same_audio(batch, tmp_path):
    write_manifest(tmp_path, dict(reversed(MANY.items())))
    run_cli(*batch("plain"))
    write_manifest(tmp_path, MANY)
    with subprocess.Popen([CLI, *batch(), "--workers", "2"]) as process:
        wait_for(lambda: len(audio(tmp_path / "out")) >= 3, 60)
        children = psutil.Process(process.pid).children()
        process.kill()
    wait_for(lambda: all(map(gone, children)))
    with (tmp_path / "out/results.jsonl").open("a") as journal:
        journal.write('{"format": 1, "id": "ro')
    assert re.search(r"[1-9]\d* spoken, [1-9]\d* up to date, 0 failed", run_cli(*batch(), "--workers", 2).err)
    assert audio(tmp_path / "out") == audio(tmp_path / "plain")
    assert list(results(tmp_path / "out")) == list(MANY)
    assert not list((tmp_path / "out").glob(".*.tmp"))


@pytest.mark.slow
def test_ray_survives_a_killed_actor_and_gives_the_same_audio(batch, tmp_path):
    write_manifest(tmp_path, MANY)
    run_cli(*batch("plain"))
    with subprocess.Popen([*loopback_only(), CLI, *batch(), "--ray", "local", "--workers", "2"]) as process:
        wait_for(lambda: len(audio(tmp_path / "out")) >= 2, 120)
        family = psutil.Process(process.pid).children(recursive=True)
        next(child for child in family if "SpeechActor.speak" in " ".join(child.cmdline())).kill()
        assert len(audio(tmp_path / "out")) < len(MANY)
    assert process.returncode == 0
    assert audio(tmp_path / "out") == audio(tmp_path / "plain")


def test_a_folder_with_subtitles_at_the_real_offsets(batch, tmp_path):
    (tmp_path / "book/part").mkdir(parents=True)
    (tmp_path / "book/part/one.md").write_text("# It is 1 < 2\n\n[pause:1s] The *end*.")
    (tmp_path / "book/cover.png").write_bytes(b"\0")
    assert run_cli(*batch(source="book"), "--subtitles", "vtt").returncode == 0
    samples, cues = read_pcm(tmp_path / "out/part/one.wav"), (tmp_path / "out/part/one.vtt").read_text()
    assert re.findall(r"--> .*\n(.*)", cues) == ["It is 1 &lt; 2.", "The end."]
    start, pause, resume, end = (round(float(each) * 24000) for each in re.findall(r"00:00:(\d\d\.\d{3})", cues))
    assert (start, resume - pause) == (0, 24000)
    assert abs(end - len(samples)) <= 12
    assert not samples[pause + 12 : resume - 12].any()


def test_an_id_cannot_leave_through_a_link_and_foreign_results_are_kept(batch, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/link").symlink_to(tmp_path)
    write_manifest(tmp_path, {"link/a": "Hi."})
    assert "through a link" in run_cli(*batch()).err
    write_manifest(tmp_path, {"a": "Hi."})
    (tmp_path / "out/results.jsonl").write_text("mine\n")
    assert "Move the file" in run_cli(*batch()).err
    assert (tmp_path / "out/results.jsonl").read_text() == "mine\n"


def test_a_long_text_is_written_as_it_is_spoken(small_models, tmp_path):
    text = "A short line. [pause:30s] " * 40 + "\n" * 4096 + "End."  # 20 minutes, which are 115 MB of floats
    [row] = rows_of(tmp_path / "m.jsonl", json.dumps({"id": "book", "input": text}), MODELS["piper"].published)
    renderer = Renderer(Settings(small_models, {"model": "piper"}, "", "wav", "srt"))
    tracemalloc.start()
    try:
        result = renderer.render(row, tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result["duration_s"] > 1200
    assert peak < 40e6
    assert (tmp_path / "book.srt").read_text().startswith("1\n00:00:00,000 --> 00:00:0")


def test_a_killed_worker_fails_one_row_and_ctrl_c_stops_at_once(batch, tmp_path):
    write_manifest(tmp_path, {"long": FIXTURES["F5"]["input"] * 50, "longer": FIXTURES["F5"]["input"] * 60, "a": "Hi."})
    with subprocess.Popen([CLI, *batch(), "--workers", "2"], stderr=subprocess.PIPE, process_group=0) as process:
        wait_for(lambda: len(list(tmp_path.glob("out/.*.tmp"))) == 2, 60)
        workers = [child for child in psutil.Process(process.pid).children() if "spawn_main" in str(child.cmdline())]
        workers[0].kill()
        wait_for(lambda: len(results(tmp_path / "out")) == 2, 60)
        assert [bool(result["error"]) for result in results(tmp_path / "out").values()] == [True, False]
        os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=5)[1]
    assert all(map(gone, workers))
