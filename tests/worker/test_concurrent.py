"""The protocol with `concurrency` above 1, against a real worker."""

import pytest
from support import FAST, HOLD, HOLDING_WORKER, PIPER, SHORT, job_folder, read_pcm, start_worker, tool, utterance

from kitten_speech.audio.wav import pcm16
from kitten_speech.worker.client import WorkerClient
from kitten_speech.worker.protocol import Generate

ENDLESS = {"input": "Go on. [pause:0.1s] " * 199 + f"{HOLD} [pause:0.1s]"}


@pytest.fixture(scope="module")
def worker(small_models):
    with start_worker(small_models, HOLDING_WORKER, **PIPER, text="clean", stream=True, concurrency=2) as worker:
        yield worker


def start(worker, parent, name, speech):
    worker.start(speech, folder := job_folder(parent, name))
    return folder


def pcm_in(folder):
    return read_pcm(folder / "speech.wav").tobytes()


def test_a_job_passes_a_long_one_and_a_cancel_names_its_job(worker, hi, tmp_path):
    long = start(worker, tmp_path, "long", ENDLESS)
    assert worker.receive() == {"id": "long", "progress": {"phase": "speech", "step": 1, "of": 400}}
    short = start(worker, tmp_path, "short", SHORT)
    reply = worker.reply()
    assert (reply["id"], reply["ok"], pcm_in(short)) == ("short", True, hi)
    worker.cancel_job("short")  # too late, which is no error
    worker.cancel_job("long")
    assert worker.reply() == {"id": "long", "ok": False, "error": "cancelled", "type": "cancelled"}
    assert list(long.iterdir()) == []


def test_further_jobs_wait_and_can_be_cancelled_while_they_do(worker, hi, tmp_path):
    for name in ("a", "b", "c"):
        start(worker, tmp_path, name, ENDLESS)
    last = start(worker, tmp_path, "d", SHORT)
    worker.cancel_job("c")
    assert worker.reply()["id"] == "c"
    worker.cancel_job("a")
    assert [(reply["id"], reply["ok"]) for reply in worker.replies(2)] == [("a", False), ("d", True)]
    assert pcm_in(last) == hi
    worker.cancel()  # the signal cancels all that is left
    assert worker.reply()["type"] == "cancelled"


def test_text_in_parts_is_spoken_as_each_sentence_ends(worker, piper, tmp_path):
    folder = start(worker, tmp_path, "live", {"input": "Hello th", "more": True, "stream": True, "seed": 1})
    worker.send({"op": "text", "id": "live", "text": "ere. And", "more": True})
    assert worker.receive()["progress"] == {"phase": "speech", "step": 1, "of": 0}
    assert (folder / "speech.wav").stat().st_size > 10_000
    start(worker, tmp_path, "other", SHORT)  # waiting for text holds nobody up
    assert worker.reply()["id"] == "other"
    worker.send({"op": "text", "id": "live", "text": " goodbye."})
    assert worker.reply()["ok"]
    assert pcm_in(folder) == pcm16(piper.speak(iter(["Hello there. And goodbye."]), seed=1).samples)


@pytest.mark.parametrize(
    ("speech", "part", "message"),
    [
        ({"more": True}, {"text": 5}, "must be a string"),
        ({"more": True, "input": " " * 500_000}, {"text": " " * 500_001}, "1,000,000 characters"),
        ({"more": True}, {"flush": "word"}, "unknown flush"),
        ({"more": True, "input": "[pause:60s]" * 10 + "[pau"}, {"text": "se:1s]"}, "too long in all"),
        ({"more": True, "input": "[pause:60s]" * 6}, {"text": "[pause:60s]" * 5}, "too long in all"),
        ({"more": True}, {}, "nothing to speak"),
        (ENDLESS, {"text": "More."}, "more: true"),
        ({"input": "Hi.", "voice": "nobody"}, {}, "unknown voice"),
    ],
)
def test_a_bad_job_or_part_fails_that_job(worker, tmp_path, speech, part, message):
    folder = start(worker, tmp_path, "bad", speech)
    if part or speech.get("more"):
        worker.send({"op": "text", "id": "bad", **part})
    reply = worker.reply()
    assert (reply["id"], reply["type"], list(folder.iterdir())) == ("bad", "invalid_request_error", [])
    assert message in reply["error"]


def test_with_one_slot_a_multiplexing_worker_reports_sentences_and_its_wait_for_text(small_models, hi, tmp_path):
    with WorkerClient(tool(small_models, **PIPER, text="clean")) as worker:
        worker.send({"op": "load", "multiplex": True})
        assert worker.reply()["multiplex"]
        speech = {"input": "Hi. By", "more": True, "seed": 1}
        worker.send(Generate(job_folder(tmp_path, "live"), speech, report_text=True).line())
        assert [worker.receive() for _ in range(4)] == [
            {"id": "live", "sentence": "Hi.", "ignored": []},
            {"id": "live", "sentence_end": len(hi)},
            {"id": "live", "progress": {"phase": "speech", "step": 1, "of": 0}},
            {"id": "live", "waiting": 1},
        ]
        other = start(worker, tmp_path, "other", SHORT)
        assert (worker.reply()["id"], pcm_in(other)) == ("other", hi)
        worker.cancel_job("live")
        assert worker.reply()["type"] == "cancelled"


@pytest.mark.parametrize(("text", "flush"), [("Hi.", False), ("Hi.", "sentence"), ("Hi", True)])
def test_the_last_sentence_is_spoken_after_a_silence_or_a_flush(worker, hi, tmp_path, text, flush):
    folder = start(worker, tmp_path, "live", {"more": True, "seed": 1})
    worker.send({"op": "text", "id": "live", "text": text, "more": True, "flush": flush})
    assert "progress" in worker.receive()
    worker.send({"op": "text", "id": "live"})
    assert (worker.reply()["ok"], pcm_in(folder)) == (True, hi)


def test_a_bad_line_gets_an_error_without_an_id_and_ends_no_job(worker, hi, tmp_path):
    folder = start(worker, tmp_path, "open", {"more": True, "seed": 1})
    lines = [b"hello", {"op": "load", "id": ""}, {"op": "generate"}, {"op": "cancel", "id": ["open"]}]
    for line in [*lines, {"op": "generate", "id": "open"}]:
        worker.send(line)
        reply = worker.receive()
        assert (reply["type"], "id" in reply) == ("invalid_request_error", False), line
    worker.send({"op": "text", "id": "open", "text": "Hi."})
    assert worker.reply()["ok"]
    assert pcm_in(folder) == hi


def test_a_cancel_stops_the_normalizer_and_exit_finishes_the_rest(small_models, hi, tmp_path):
    with start_worker(small_models, **PIPER, concurrency=2) as worker:
        start(worker, tmp_path, "numbers", {"input": "On March 3, 2026 it cost $12.50. " * 120})
        start(worker, tmp_path, "short", SHORT)
        assert worker.reply()["id"] == "short"
        worker.cancel_job("numbers")
        worker.timeout = 1
        assert worker.receive()["type"] == "cancelled"
        worker.timeout = 60
        last = start(worker, tmp_path, "last", SHORT)
        worker.send({"op": "exit"})
        assert worker.reply()["ok"]
        assert (worker.process.wait(60), pcm_in(last)) == (0, hi)


@pytest.mark.slow
def test_kitten_jobs_at_once_have_the_bits_that_they_have_alone(standin, fast_model, short_voice, tmp_path):
    requests = {str(seed): {"input": "Hi. [pause:0.1s] " * (1 + seed % 3), "seed": seed} for seed in range(10)}
    with start_worker(standin, **FAST, text="clean", concurrency=10) as worker:
        for name, request in requests.items():
            worker.start(request | {"voice_references": "voice.json"}, job_folder(tmp_path, name, short_voice))
        assert all(reply["ok"] for reply in worker.replies(len(requests)))
    for name, request in requests.items():
        alone = utterance(fast_model, request | {"stream": True}, short_voice).collect().samples
        assert pcm_in(tmp_path / name) == pcm16(alone)
