"""Streams of Kitten TTS 2: whole chunks, and windows inside a chunk."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import FAST, prepared, read_pcm, samples_of, start_worker, utterance

from kitten_speech.core.job import Job, never_cancelled
from kitten_speech.engine.rng import Rng
from kitten_speech.models.kitten2.codec import base
from kitten_speech.models.kitten2.codec.windows import CONTEXT_TOKENS, LARGEST_TOKENS, Windows
from kitten_speech.models.kitten2.lm import prompts
from kitten_speech.models.kitten2.voice.conditioning import Conditioning
from kitten_speech.pipeline.utterance import Utterance

TWO_CHUNKS = {"input": "One little cat sat on the red mat. [pause:0.1s] Two.", "seed": 3}


@pytest.fixture(scope="module")
def whole(fast_model, short_voice):
    """The unstreamed utterance, and its pieces."""
    spoken = utterance(fast_model, TWO_CHUNKS, short_voice)
    return spoken, list(spoken)


@pytest.fixture
def set_policy(fast_model, monkeypatch):
    synthesizer = fast_model.engine.synthesizer

    def set_policy(policy):
        monkeypatch.setattr(synthesizer, "options", synthesizer.options.model_copy(update={"stream_policy": policy}))

    return set_policy


@pytest.mark.slow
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


@pytest.mark.parametrize("policy", ["grow", pytest.param("fixed", marks=pytest.mark.slow)])
def test_a_policy_keeps_the_tokens_and_the_length(fast_model, short_voice, whole, set_policy, policy):
    set_policy(policy)
    streamed = utterance(fast_model, TWO_CHUNKS | {"stream": True}, short_voice)
    assert len(list(streamed)) > len(whole[1]) == 3
    assert streamed.segments == whole[0].segments


def windows_of(policy, voice, tokens):
    """For each window: the tokens that its flow takes from the prompt and from the chunk, and its samples."""
    prompts, sizes = [], []

    def flow(window_voice, codes, noise, poll):
        kept = len(window_voice.prompt_tokens)
        assert np.array_equal(window_voice.prompt_tokens, voice.prompt_tokens[-kept:])
        assert np.array_equal(window_voice.prompt_mel, voice.prompt_mel[-2 * kept :])
        assert noise.shape[1] == 2 * (kept + len(codes))
        prompts.append(kept)
        sizes.append(len(codes))
        return torch.zeros(base.MELS, 2 * len(codes))

    codec = SimpleNamespace(
        device=torch.device("cpu"), mixer=(torch.ones(1, base.HARMONICS), torch.zeros(1)), flow=flow
    )
    codec.pitch, codec.vocode = lambda mel: mel[0], lambda mel, source, poll: source
    pieces = speak_in_windows(Windows(codec, voice, policy, tokens, Rng(0)), tokens)
    return prompts, sizes, [len(piece) for piece in pieces]


@pytest.fixture
def long_voice(short_voice):
    tokens, mel = np.arange(250), np.arange(500.0)[:, None].repeat(80, 1)
    return replace(Conditioning.of(short_voice, short_voice.encoder), prompt_tokens=tokens, prompt_mel=mel)


def test_a_windows_flow_is_bounded_however_long_the_chunk(long_voice):
    prompts, sizes, samples = windows_of("grow", long_voice, 1000)
    context = CONTEXT_TOKENS + base.LOOKAHEAD
    assert sizes[:3] == [30 + 3, 22 + 30 + 3, 26 + context]
    assert sizes[-2:] == [LARGEST_TOKENS + context, 71 + context]
    assert prompts == [60, 60, 60, 64, 80, 100, 128, 160, 200, 250, 250, 250, 250]
    assert sum(samples) == (1000 + base.LOOKAHEAD) * 960


def test_fixed_windows_keep_the_whole_prompt(long_voice):
    prompts, _, _ = windows_of("fixed", long_voice, 160)
    assert prompts == [250] * 4


@pytest.mark.parametrize("tokens", [110, 500, 1000])
def test_growing_windows_are_ready_before_the_player_needs_them(long_voice, tokens):
    """With the stages' costs in their measured proportion, on a machine where a sentence's stream has RTF 0.8."""

    def ready_and_played(tokens):
        prompts, sizes, samples = map(np.array, windows_of("grow", long_voice, tokens))
        new = samples / 960
        made = np.minimum(new.cumsum() + 13.5, tokens)  # the vocoder and the flow look this far ahead
        ready = 230 + 16.5 * made + (3.7 * (prompts + sizes) + 3.7 * (new + 16)).cumsum()
        return ready, 40 * new.cumsum()

    ready, played = ready_and_played(110)
    scale = 0.8 * played[-1] / ready[-1]
    ready, played = ready_and_played(tokens)
    assert (scale * (ready[1:] - ready[0]) <= played[:-1]).all()


def speak_in_windows(windows, tokens):
    codes, pieces = [], []
    for code in range(tokens):
        codes.append(code)
        if windows.ready(codes):
            pieces.append(windows.decode(codes, never_cancelled))
    return [*pieces, windows.finish(codes, never_cancelled)]


@pytest.mark.parametrize(("tokens", "count"), [(36, 2), pytest.param(185, 6, marks=pytest.mark.slow)])
def test_windows_are_one_unbroken_signal(fast_model, short_voice, monkeypatch, tokens, count):
    codec = fast_model.engine.synthesizer.codec
    monkeypatch.setattr(codec, "pitch", lambda mel: torch.full(mel.shape[1:], 123.4))  # voiced, so the phase matters
    windows = Windows(codec, Conditioning.of(short_voice, short_voice.encoder), "grow", 200, Rng(0))
    monkeypatch.setattr(windows, "_normal", torch.zeros)
    phases = windows._phases
    pieces = speak_in_windows(windows, tokens)
    assert len(pieces) == count

    source, _ = base.source(codec.pitch(windows.mel), phases, torch.zeros(1), codec.mixer)
    assert (windows._source - source).abs().max() < 0.01 * source.std()
    whole = base.fade_in(codec.vocode(windows.mel, windows._source, never_cancelled)).numpy()
    assert np.abs(np.concatenate(pieces) - whole).max() < 1e-3 * whole.std()  # so no seam can click


@pytest.mark.parametrize("model", ["fast_model", pytest.param("eager_model", marks=pytest.mark.slow)])
def test_what_runs_between_two_pieces_changes_nothing(request, short_voice, model):
    loaded, fields = request.getfixturevalue(model), {"seed": 3}

    def pieces():
        return Utterance(
            loaded,
            prepared(loaded.model, {"input": "", **fields}, short_voice, live=True),
            Job(),
            iter(["Hi. ", "Go."]),
        )

    expected = pieces().collect().samples
    torch.manual_seed(9)
    drawn = [(piece, torch.rand(1)) for piece in pieces()]
    assert np.array_equal(np.concatenate([piece for piece, _ in drawn]), expected)
    torch.manual_seed(9)
    assert [number for _, number in drawn] == [torch.rand(1), torch.rand(1)]


def test_a_windowed_stream_goes_on_unchanged_after_another_request(fast_model, short_voice, set_policy):
    set_policy("grow")
    fields = {"input": "One little cat sat here.", "seed": 3, "stream": True}
    expected = list(utterance(fast_model, fields, short_voice))
    pieces = iter(utterance(fast_model, fields, short_voice))
    first = next(pieces)
    samples_of(fast_model, {"input": "Hi."}, short_voice)
    assert len(expected) > 1
    assert [piece.tobytes() for piece in (first, *pieces)] == [piece.tobytes() for piece in expected]


@pytest.mark.parametrize(("budget", "reason"), [(36, "stop"), (8, "length")])
def test_a_chunk_that_hits_its_budget_is_split_and_spoken_again_once(
    fast_model, short_voice, monkeypatch, budget, reason
):
    monkeypatch.setattr(prompts, "MAX_BUDGET", budget)
    monkeypatch.setattr(prompts, "MIN_BUDGET", budget)
    spoken = utterance(fast_model, {"input": "The cat sat. The dog ran.", "seed": 1}, short_voice)
    assert spoken.collect().finish_reason == reason
    assert [segment.text for segment in spoken.segments] == ["The cat sat.", "The dog ran."]


@pytest.mark.thorough
def test_windows_work_on_kittenmls_decoder_too(standin, tmp_path):
    with start_worker(standin, stream=True, stream_policy="grow", keep_float=True) as worker:
        runs = []
        for stream in (False, True):
            assert worker.generate({"input": "One little cat sat here.", "seed": 1, "stream": stream}, tmp_path)["ok"]
            runs.append((json.loads((tmp_path / "speech.chunks.json").read_bytes()), read_pcm(tmp_path / "speech.wav")))
    assert runs[0][0] == runs[1][0]
    assert len(runs[0][1]) == len(runs[1][1])
    assert not np.array_equal(runs[0][1], runs[1][1])
