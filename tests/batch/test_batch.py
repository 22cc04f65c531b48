import json
import os
import re
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import psutil
import pytest
import srt
from support import (
    CLI,
    FIXTURES,
    SHORT,
    gone,
    loopback_only,
    opened,
    prepared,
    program,
    read_pcm,
    run_cli,
    utterance,
    wait_for,
)

from kitten_speech.audio.wav import pcm16
from kitten_speech.batch.manifest import Row, read_rows
from kitten_speech.batch.render import Renderer
from kitten_speech.batch.settings import BatchSettings, ResumeKeys
from kitten_speech.core.job import Job, Watcher
from kitten_speech.models import catalog
from kitten_speech.models.resolve import configure
from kitten_speech.pipeline.subtitles import LINGER_S
from kitten_speech.system.gpu import choose_device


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
    (out / "sub/damaged.wav").write_bytes(b"")  # as a power cut may leave it
    second = run_cli(*batch())
    assert (second.returncode, "4 spoken, 1 up to date, 0 failed" in second.err) == (0, True)
    assert (out / "same.wav").stat().st_mtime_ns == written
    assert [name for name, data in before.items() if audio(out)[name] != data] == ["changed.wav"]
    assert "5 spoken" in run_cli(*batch(), "--speed", 2).err


MANY = {f"row{n}": f"{FIXTURES['F1']['input']} This is row {n}." for n in range(8)}
HOURS = FIXTURES["F5"]["input"] * 300  # of audio, so that no machine has spoken it before a test goes on


@pytest.mark.slow
def test_a_killed_pool_resumes_and_gives_the_same_audio(batch, tmp_path):
    write_manifest(tmp_path, dict(reversed(MANY.items())))
    run_cli(*batch("plain"))
    write_manifest(tmp_path, MANY | {"row7": HOURS})
    with subprocess.Popen([CLI, *batch(), "--workers", "2"]) as process:
        wait_for(lambda: len(audio(tmp_path / "out")) >= 3 and results(tmp_path / "out"))
        children = psutil.Process(process.pid).children()
        process.kill()
    wait_for(lambda: all(map(gone, children)))
    write_manifest(tmp_path, MANY)
    with (tmp_path / "out/results.jsonl").open("a") as journal:
        journal.write('{"format": 1, "id": "ro')
    assert re.search(r"[1-9]\d* spoken, [1-9]\d* up to date, 0 failed", run_cli(*batch(), "--workers", 2).err)
    assert audio(tmp_path / "out") == audio(tmp_path / "plain")
    assert list(results(tmp_path / "out")) == list(MANY)
    assert not list((tmp_path / "out").glob(".*.tmp"))


@pytest.mark.thorough
def test_ray_survives_a_killed_actor_and_gives_the_same_audio(batch, tmp_path):
    write_manifest(tmp_path, dict.fromkeys(MANY, FIXTURES["F5"]["input"] * 2))  # each takes seconds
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
    assert run_cli(*batch(source="book"), "--subtitles", "vtt", "--timestamps").returncode == 0
    words = json.loads((tmp_path / "out/results.jsonl").read_bytes())["words"]
    samples, cues = read_pcm(tmp_path / "out/part/one.wav"), (tmp_path / "out/part/one.vtt").read_text()
    assert re.findall(r"--> .*\n(.*)", cues) == ["It is 1 &lt; 2", "The end."]
    start, stop, resume, end = map(float, re.findall(r"00:00:(\d\d\.\d{3})", cues))
    assert (start, resume) == (words[0]["start"], words[-2]["start"])
    assert end == pytest.approx(min(words[-1]["end"] + LINGER_S, len(samples) / 24000), abs=0.001)
    assert words[-3]["end"] <= stop
    between_the_cues = samples[round(stop * 24000) - 12 : round(resume * 24000) + 24]  # times are whole milliseconds
    assert bytes(2 * 24000) in between_the_cues.astype("<i2").tobytes()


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
    text = "Go. [pause:60s] " * 20 + "\n" * 4096 + "End."  # 20 minutes, which are 115 MB of floats
    write_manifest(tmp_path, {"book": text})
    model = configure(small_models, {"model": "piper"})
    [row] = read_rows(tmp_path / "m.jsonl", model, {}, Watcher())
    renderer = Renderer([model], BatchSettings("wav", "srt"))
    tracemalloc.start()
    try:
        result = renderer.render(row, tmp_path, Job())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result["duration_s"] > 1200
    assert peak < 40e6
    cues = list(srt.parse((tmp_path / "book.srt").read_text()))
    assert [cue.content for cue in cues] == ["Go."] * 20 + ["End."]
    assert [cue.start.seconds // 60 for cue in cues] == list(range(21))
    assert cues[0].start.total_seconds() < 0.2


def test_a_killed_worker_fails_one_row_and_ctrl_c_stops_at_once(batch, tmp_path):
    write_manifest(tmp_path, {"long": HOURS, "as long": HOURS, "a": "Hi."})
    command = ["env", "--default-signal=INT", CLI, *batch(), "--workers", "2"]  # a shell's background job ignores it
    with subprocess.Popen(command, stderr=subprocess.PIPE, process_group=0) as process:
        wait_for(lambda: len(list(tmp_path.glob("out/.*.tmp"))) == 2, 60)
        workers = [child for child in psutil.Process(process.pid).children() if "spawn_main" in str(child.cmdline())]
        workers[0].kill()
        wait_for(lambda: len(results(tmp_path / "out")) == 2, 60)
        assert [bool(result["error"]) for result in results(tmp_path / "out").values()] == [True, False]
        os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert all(map(gone, workers))


def test_the_resume_key_has_the_gap_between_sentences(small_models):
    def key(**options):
        model = configure(small_models, {"model": "piper"} | options)
        row = Row("a", prepared(model, SHORT))
        return ResumeKeys([model], BatchSettings("wav", None)).key(row)

    assert key() == key(stream_policy="off") != key(sentence_gap=0) != key(sentence_gap=1) == key(sentence_gap=1.0)


def test_the_resume_key_has_the_device_and_the_sampling(standin):
    model = opened(standin)
    row = Row("a", prepared(model, SHORT))
    on_cpu, on_cuda = (
        ResumeKeys([model.with_options(device=name)], BatchSettings("wav", None)) for name in ("cpu", "cuda")
    )
    assert on_cpu.matches(row, on_cpu.key(row))
    assert not on_cuda.matches(row, on_cpu.key(row))
    assert not on_cpu.matches(Row("a", prepared(model, SHORT | {"top_k": 5})), on_cpu.key(row))


@pytest.mark.parametrize(
    ("options", "gpu_present", "device"),
    [
        ({"lm_decode": "graphs"}, False, "cuda"),
        ({"lm_decode": "eager"}, True, "cuda"),
        ({"lm_decode": "eager"}, False, "cpu"),
        ({"lm_decode": "eager", "device": "cpu"}, True, "cpu"),
        ({"lm_decode": "ternary"}, True, "cpu"),
        ({"model": "piper"}, True, "cpu"),
    ],
)
def test_the_device_that_a_batch_settles_on(options, gpu_present, device):
    assert choose_device(catalog.parse_options(options), lambda: gpu_present) == device


@pytest.mark.thorough
@pytest.mark.parametrize("decode", ["graphs", "eager"])
def test_each_ray_actor_gets_a_gpu_of_its_own(standin, tmp_path, decode):
    write_manifest(tmp_path, dict.fromkeys("abcd", "Hi."))
    arguments = ["batch", tmp_path / "m.jsonl", "-o", tmp_path / "out", "--weights", standin, "--lm-decode", decode]
    script = [sys.executable, Path(__file__).with_name("pretend_gpus.py")]
    subprocess.run([*loopback_only(), *script, *arguments, "--ray", "local", "--threads", "1"], check=True)
    assert {(result["device"], result["visible"]) for result in results(tmp_path / "out").values()} == {
        ("cuda", "0"),
        ("cuda", "1"),
    }


@pytest.mark.slow
def test_a_local_ray_addresses_nothing_outside_and_leaves_the_home_alone(batch, tmp_path):
    write_manifest(tmp_path, MANY)  # long enough for a library's first report
    (home := tmp_path / "home").mkdir()
    trace = [program("strace"), "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,sendto", "-o", tmp_path / "trace"]
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    environment |= {"HOME": str(home), "RAY_USAGE_STATS_ENABLED": "1"}
    subprocess.run([*loopback_only(), *trace, CLI, *batch(), "--ray", "local"], env=environment, check=True)
    found = re.findall(r'inet_addr\("(.*?)"\)|AF_INET6, "(.*?)"', (tmp_path / "trace").read_text())
    assert {(four or six).removeprefix("::ffff:") for four, six in found} - {"::1"} == {"127.0.0.1"}
    assert list(home.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_rows_spoken_together_have_the_bits_that_they_have_alone(standin, fast_model, short_voice, tmp_path, workers):
    (tmp_path / "short.safetensors").write_bytes(short_voice.to_bytes())
    texts = {"a": "Hi.", "bad": "...", "b": "Go on. [pause:0.1s] Stop.", "c": "Hello there.", "d": "No."}
    write_manifest(tmp_path, texts)
    arguments = ["--weights", standin, "--threads", 2, "--device", "cpu", "--voice", "short.safetensors", "--top-k", 9]
    done = run_cli("batch", "m.jsonl", "-o", "out", *arguments, "--workers", workers, cwd=tmp_path)
    assert "4 spoken, 0 up to date, 1 failed" in done.err
    for name in "abcd":
        fields = {"input": texts[name], "seed": results(tmp_path / "out")[name]["seed"], "top_k": 9}
        alone = utterance(fast_model, fields, short_voice).collect().samples
        assert read_pcm(tmp_path / f"out/{name}.wav").tobytes() == pcm16(alone)
