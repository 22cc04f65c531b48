import json
import os
import select
import subprocess

import numpy as np
import pytest
import torch
from support import CLI, FAST, read_pcm, start_worker, wait_for

from kitten_speech.audio.wav import pcm16
from kitten_speech.engines.kitten2 import prompts
from kitten_speech.engines.kitten2.codec import base
from kitten_speech.engines.kitten2.codec.windows import CONTEXT_TOKENS, LARGEST_TOKENS, Windows
from kitten_speech.errors import SpeechError
from kitten_speech.job import Job
from kitten_speech.pipeline import Utterance
from kitten_speech.request import Request

TWO_CHUNKS = {"input": "One little cat sat on the red mat. [pause:0.1s] Two.", "seed": 3}


def test_the_worker_writes_each_chunk_as_it_comes_and_the_whole_is_the_same(standin, tmp_path):
    with start_worker(standin, **FAST, text="clean", stream=True) as worker:
        whole_reply, whole = worker.generate(TWO_CHUNKS, tmp_path), (tmp_path / "speech.wav").read_bytes()
        (tmp_path / "speech.wav").unlink()
        worker.start(TWO_CHUNKS | {"stream": True}, tmp_path)
        assert worker.receive()["progress"]["step"] == 1
        early = (tmp_path / "speech.wav").read_bytes()
        assert worker.reply()["segments"] == whole_reply["segments"]
        assert 24000 < len(early) < len(whole)
        assert (early[:4], early[8:40], early[44:]) == (b"RIFF", whole[8:40], whole[44 : len(early)])
        assert (tmp_path / "speech.wav").read_bytes() == whole

        (tmp_path / "speech.wav").unlink()
        worker.start(TWO_CHUNKS | {"stream": True}, tmp_path)
        worker.receive()
        worker.cancel()
        assert worker.reply()["type"] == "cancelled"
        assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("policy", ["grow", "fixed"])
def test_a_policy_keeps_the_tokens_and_the_length(fast_engine, monkeypatch, policy):
    monkeypatch.setattr(fast_engine, "options", fast_engine.options.model_copy(update={"stream_policy": policy}))
    whole, streamed = (Utterance(fast_engine, Request.parse(TWO_CHUNKS | {"stream": s}), Job()) for s in (False, True))
    few, many = list(whole), list(streamed)
    assert len(many) > len(few) == 3
    assert streamed.segments == whole.segments


def test_windows_are_one_unbroken_signal_at_a_bounded_cost(fast_engine, monkeypatch):
    codec, sizes, flow = fast_engine.codec, [], fast_engine.codec.flow
    monkeypatch.setattr(
        codec, "flow", lambda voice, codes, *rest: sizes.append(len(codes)) or flow(voice, codes, *rest)
    )
    monkeypatch.setattr(codec, "pitch", lambda mel: torch.full(mel.shape[1:], 123.4))  # voiced, so the phase matters
    monkeypatch.setattr(base, "source_noise", lambda *arguments: None)
    windows = Windows(codec, fast_engine.voices.built_in("Bruno", Job()), "grow", 200, Job())
    monkeypatch.setattr(windows, "_normal", torch.zeros)
    phases = windows._phases
    pieces = [piece for code in range(185) if (piece := windows.push(code)) is not None] + [windows.finish()]
    assert (len(pieces), max(sizes)) == (4, 100 + CONTEXT_TOKENS + base.LOOKAHEAD)
    assert max(sizes) <= LARGEST_TOKENS + CONTEXT_TOKENS + base.LOOKAHEAD

    source, _ = base.source(codec.pitch(windows.mel), phases, torch.zeros(1), codec.mixer)
    assert (windows._source - source).abs().max() < 0.01 * source.std()
    whole = base.fade_in(codec.vocode(windows.mel, windows._source, Job())).numpy()
    assert np.abs(np.concatenate(pieces) - whole).max() < 1e-3 * whole.std()  # so no seam can click


def test_what_runs_between_two_pieces_changes_nothing(fast_engine):
    expected = Utterance(fast_engine, Request.parse(TWO_CHUNKS), Job()).collect().samples
    torch.manual_seed(9)
    drawn = [(piece, torch.rand(1)) for piece in Utterance(fast_engine, Request.parse(TWO_CHUNKS), Job())]
    assert np.array_equal(np.concatenate([piece for piece, _ in drawn]), expected)
    torch.manual_seed(9)
    assert [number for _, number in drawn] == [torch.rand(1) for _ in drawn]


def test_a_windowed_stream_that_is_overtaken_says_so(fast_engine, monkeypatch):
    monkeypatch.setattr(fast_engine, "options", fast_engine.options.model_copy(update={"stream_policy": "grow"}))
    pieces = iter(Utterance(fast_engine, Request.parse(TWO_CHUNKS | {"stream": True}), Job()))
    next(pieces)
    Utterance(fast_engine, Request.parse({"input": "Hi."}), Job()).collect()
    with pytest.raises(SpeechError, match="overtaken"):
        next(pieces)


@pytest.mark.parametrize(("budget", "reason"), [(70, "stop"), (20, "length")])
def test_a_chunk_that_hits_its_budget_is_split_and_spoken_again_once(fast_engine, monkeypatch, budget, reason):
    monkeypatch.setattr(prompts, "MAX_BUDGET", budget)
    monkeypatch.setattr(prompts, "MIN_BUDGET", budget)
    utterance = Utterance(
        fast_engine, Request.parse({"input": "The cat sat on a mat. The dog lay by the door.", "seed": 1}), Job()
    )
    assert utterance.collect().finish_reason == reason
    assert [segment.text for segment in utterance.segments] == ["The cat sat on a mat.", "The dog lay by the door."]


def test_a_pause_is_exactly_its_silence(piper):
    plain, paused = (piper.speak(text, seed=1).samples for text in ("Hello.", "[pause:1s] Hello."))
    assert np.array_equal(paused, np.pad(plain, (24000, 0)))


def test_the_api_speaks_each_sentence_before_it_asks_for_the_next(piper):
    events = []

    def chat():
        for fragment in ("Hello th", "ere. ", "How **are", "** you?"):
            events.append(fragment)
            yield fragment

    for _ in piper.stream(chat()):
        events.append("audio")
    assert events == ["Hello th", "ere. ", "audio", "How **are", "** you?", "audio"]


def test_say_answers_a_pipe_that_is_still_open(small_models, piper):
    command = [CLI, "say", "-", "-o", "-", "--format", "pcm", "--model", "piper", "--weights", small_models]
    with subprocess.Popen(
        [*command, "--seed", "1", "--threads", "2"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as say:
        os.write(say.stdin.fileno(), b"Hello there. And")
        wait_for(lambda: select.select([say.stdout], [], [], 0)[0], 60)
        audio, _ = say.communicate(b" goodbye.")
    assert audio == pcm16(piper.speak(iter(["Hello there. And goodbye."]), seed=1).samples)


@pytest.mark.slow
def test_windows_work_on_kittenmls_decoder_too(standin, tmp_path):
    with start_worker(standin, stream=True, stream_policy="grow", keep_float=True) as worker:
        runs = []
        for stream in (False, True):
            assert worker.generate({"input": "One little cat sat here.", "seed": 1, "stream": stream}, tmp_path)["ok"]
            runs.append((json.loads((tmp_path / "speech.chunks.json").read_bytes()), read_pcm(tmp_path / "speech.wav")))
    assert runs[0][0] == runs[1][0]
    assert len(runs[0][1]) == len(runs[1][1])
    assert not np.array_equal(runs[0][1], runs[1][1])
