"""The batching engine, driven step by step, so that arrivals and cancels fall at the same points in every run."""

import dataclasses
import random
import threading
from collections import defaultdict

import numpy as np
import pytest
import torch
from support import FAST, SAMPLED, SHORT, job_folder, load, prepared, samples_of, start_worker, utterance

from kitten_speech.core.job import Job
from kitten_speech.engine.base import Audio, Done
from kitten_speech.models.kitten2.batching import chunk, overlap, scheduler
from kitten_speech.models.kitten2.batching.chunk import Phase
from kitten_speech.text.passage import Passage
from kitten_speech.verify.kitten2.spying import spying

WORDS = ["Hi.", "Go on.", "Not now.", "A red mat.", "So be it."]


class Driver:
    """Opens sessions on the engine itself, and keeps what each has said."""

    def __init__(self, loaded):
        self.loaded, self.said, self.done = loaded, defaultdict(list), {}

    def open(self, fields, voice, texts):
        request = prepared(self.loaded.model, {"input": "x", **fields}).request
        session = self.loaded.engine.open(request, voice, Job())
        for text in texts:
            session.push(Passage(text, text))
        session.end()
        return session

    def step(self):
        for session, event in self.loaded.engine.step():
            if isinstance(event, Audio):
                self.said[session].append((list(event.tokens), event.samples.tobytes()))
            elif isinstance(event, Done):
                self.done[session] = event.error

    def finish(self, *sessions):
        while not all(session in self.done for session in sessions):
            self.step()


@pytest.fixture
def engine_with(fast_model, monkeypatch):
    """Sets the batch size, and returns a list that receives the size of each step."""
    lm, sizes = fast_model.engine.lm, []
    step = lm.step
    monkeypatch.setattr(lm, "step", lambda sequences: sizes.append(len(sequences)) or step(sequences))
    monkeypatch.setattr(chunk, "SLICE_S", 0)  # pause at every chance

    def engine_with(batch_size):
        monkeypatch.setattr(fast_model.engine, "_scheduler", scheduler.Scheduler(batch_size))
        sizes.clear()
        return sizes

    return engine_with


@pytest.fixture
def no_audio(fast_model, monkeypatch):
    """In the decoder's place: noise from the chunk's generator, drawn around a pause. For tests of many chunks."""

    def decode(voice, codes, rng, poll):
        first = rng.normal(10)
        poll()
        return np.concatenate([first, rng.normal(10)])

    monkeypatch.setattr(fast_model.engine.synthesizer.codec, "decode", decode)


def random_requests(dice, voice, count):
    tokens = voice.tensors["tokens"]
    voices = [voice, *(dataclasses.replace(voice, tensors=voice.tensors | {"tokens": tokens[n:]}) for n in (1, 2, 3))]
    return [
        (
            {"seed": dice.getrandbits(64), "temperature": dice.choice([None, 1.1]), "top_k": dice.choice([None, 9])},
            dice.choice(voices),
            dice.choices(WORDS, k=dice.choice([1, 1, 2, 5])),
        )
        for _ in range(count)
    ]


def check_random_traffic(loaded, engine_with, voice, seed, count, batch_sizes):
    dice, driver = random.Random(seed), Driver(loaded)
    requests, alone = random_requests(dice, voice, count), []
    engine_with(1)
    for request in requests:
        driver.finish(session := driver.open(*request))
        alone.append(driver.said[session])
    assert [len(said) for said in alone] == [len(texts) for _, _, texts in requests]
    for batch_size in batch_sizes:
        sizes, sessions = engine_with(batch_size), []
        for request in requests:
            doomed = driver.open(*random_requests(dice, voice, 1)[0])
            sessions.append(driver.open(*request))
            for _ in range(dice.randrange(12)):
                driver.step()
            doomed.cancel()
        driver.finish(*sessions)
        assert [driver.said[session] for session in sessions] == alone
        assert 1 < max(sizes) <= batch_size


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
def test_tokens_and_noise_are_the_same_under_random_traffic(fast_model, engine_with, short_voice, no_audio, seed):
    check_random_traffic(fast_model, engine_with, short_voice, seed, count=6, batch_sizes=(3, 8))


@pytest.mark.slow
def test_so_is_the_audio(fast_model, engine_with, short_voice):
    check_random_traffic(fast_model, engine_with, short_voice, seed=9, count=5, batch_sizes=(2, 8))


def test_eight_chunks_of_a_text_share_a_step_and_a_streams_do_not(fast_model, engine_with, short_voice, no_audio):
    fields, sizes = {"input": "Hi. [pause:0.1s] " * 10, "seed": 1}, engine_with(8)
    whole = utterance(fast_model, fields, short_voice)
    samples = whole.collect().samples.tobytes()
    assert max(sizes) == 8
    assert len({tuple(segment.tokens) for segment in whole.segments}) == 10  # each has a generator of its own
    sizes.clear()
    assert samples_of(fast_model, fields | {"stream": True}, short_voice) == samples
    assert max(sizes) == 1


def new_voice(voice, transcript):
    return dataclasses.replace(voice, transcript=f"{transcript} {voice.transcript}")


def test_tokens_are_made_while_a_new_voices_prefix_is_computed(fast_model, engine_with, short_voice, no_audio):
    sizes, driver = engine_with(8), Driver(fast_model)
    speaking = driver.open({"seed": 1}, short_voice, [" ".join(WORDS * 3)])
    while not sizes:
        driver.step()
    new = driver.open({"seed": 1}, new_voice(short_voice, "Meanwhile."), ["Hi."])
    driver.step()
    [head], steps = new.chunks, len(sizes)
    assert head.computes_prefix
    while head.computes_prefix:
        driver.step()
    assert len(sizes) > steps
    speaking.cancel()
    driver.finish(new)


def test_of_two_chunks_in_a_new_voice_only_one_finishes_its_prefix(fast_model, engine_with, short_voice, no_audio):
    engine_with(8)
    driver, voice, finished = Driver(fast_model), new_voice(short_voice, "Twice."), []
    with spying(fast_model.engine.lm.model, "prefill", lambda call: finished.append(call.arguments[1])):
        first = driver.open({"seed": 1}, voice, ["Go on, go on."])
        driver.step()
        assert first.chunks[0].computes_prefix
        driver.finish(first, second := driver.open({"seed": 1}, voice, ["Hi."]))
    assert finished.count(0) == 1  # from position 0
    assert [driver.done[first], driver.done[second]] == [None, None]
    driver.finish(again := driver.open({"seed": 1}, voice, ["Go on, go on."]))
    assert driver.said[again] == driver.said[first]


def test_a_sentence_shares_its_steps_with_one_chunk_of_a_long_text(fast_model, engine_with, short_voice, no_audio):
    driver, sizes = Driver(fast_model), engine_with(8)
    long = driver.open({"seed": 1}, short_voice, ["One little cat sat on the red mat."] * 12)
    while 8 not in sizes:
        driver.step()
    sizes.clear()
    driver.finish(driver.open({"seed": 2}, short_voice, ["Hi."]))
    assert (set(sizes), driver.said[long]) == ({2}, [])
    long.cancel()


@pytest.mark.parametrize("audio_decode", ["tuned", pytest.param("reference", marks=pytest.mark.slow)])
def test_a_sentence_interrupts_a_long_decode_and_neither_changes(
    standin, fast_model, short_voice, monkeypatch, audio_decode
):
    monkeypatch.setattr(chunk, "SLICE_S", 0)
    driver = Driver(fast_model if audio_decode == "tuned" else load(standin, lm_decode="ternary"))
    requests = [({"seed": 1}, short_voice, ["One little cat sat on the red mat."]), ({"seed": 2}, short_voice, ["Hi."])]
    alone = [driver.open(*request) for request in requests]
    for session in alone:
        driver.finish(session)
    state = torch.get_rng_state()
    long = driver.open(*requests[0])
    while not long.chunks[0].decoding:
        driver.step()
    assert torch.equal(torch.get_rng_state(), state)  # even in the middle of kittenml's decode
    driver.finish(sentence := driver.open(*requests[1]))
    assert long.chunks[0].phase is Phase.AUDIO
    driver.finish(long)
    assert [driver.said[long], driver.said[sentence]] == [driver.said[session] for session in alone]
    assert torch.is_grad_enabled() and not torch.is_inference_mode_enabled()


@pytest.fixture
def overlapping(fast_model, monkeypatch):
    """Makes the engine one of more than two threads. Returns a list of how each round divided them."""
    engine, rounds = fast_model.engine, []
    runtimes, step = (engine.lm.model.runtime, engine.synthesizer.codec.net.runtime), engine.lm.step

    def note_round(sequences):
        if threading.current_thread() is not threading.main_thread():
            rounds.append([runtime.threads for runtime in runtimes])
        step(sequences)

    def overlapping():
        monkeypatch.setattr(engine, "_overlap", overlap.Overlap.on_cpu(*runtimes))
        monkeypatch.setattr(engine, "_scheduler", scheduler.Scheduler(2, overlaps=True))
        monkeypatch.setattr(engine.lm, "step", note_round)
        return rounds

    return overlapping


def test_tokens_that_are_made_beside_a_decode_change_no_bit(fast_model, short_voice, overlapping):
    driver, request = Driver(fast_model), ({"seed": 1}, short_voice, ["Hi.", "One little cat sat on a mat.", "Go on."])
    assert fast_model.engine._overlap is None  # two threads
    driver.finish(apart := driver.open(*request))
    rounds = overlapping()
    driver.finish(together := driver.open(*request))
    assert driver.said[together] == driver.said[apart]
    assert rounds and all(threads == [1, 1] for threads in rounds)
    assert fast_model.engine.lm.model.runtime.threads == fast_model.engine.synthesizer.codec.net.runtime.threads == 2


def test_a_stream_makes_its_own_tokens_beside_its_decodes_and_no_bit_changes(
    fast_model, short_voice, overlapping, monkeypatch
):
    synthesizer = fast_model.engine.synthesizer
    monkeypatch.setattr(synthesizer, "options", synthesizer.options.model_copy(update={"stream_policy": "grow"}))
    driver, request = Driver(fast_model), ({"seed": 1, "stream": True}, short_voice, ["One little cat sat here."])
    driver.finish(apart := driver.open(*request))
    rounds = overlapping()
    together = driver.open(*request)
    while not driver.said[together]:
        driver.step()
    assert not rounds  # the first audio has all the threads
    driver.finish(together)
    assert rounds and len(driver.said[apart]) > 2
    assert driver.said[together] == driver.said[apart]


def test_a_stream_whose_tokens_end_just_after_its_decode_takes_no_empty_step(
    fast_model, short_voice, overlapping, monkeypatch
):
    """A GPU's step cannot take an empty batch."""

    def steps_after_the_decode(step, decode):
        decode(lambda: False)
        while step():
            pass

    engine, sizes = fast_model.engine, []
    options = engine.synthesizer.options.model_copy(update={"stream_policy": "grow"})
    monkeypatch.setattr(engine.synthesizer, "options", options)
    overlapping()
    monkeypatch.setattr(engine._overlap, "run", steps_after_the_decode)
    driver = Driver(fast_model)
    with spying(engine.lm, "step", lambda call: sizes.append(len(call.arguments[0]))):
        driver.finish(session := driver.open({"seed": 1, "stream": True}, short_voice, ["One little cat sat here."]))
    assert len(driver.said[session]) > 2 and driver.done[session] is None
    assert set(sizes) == {1}


def test_a_streams_first_audio_waits_for_no_pass_that_it_does_not_need(fast_model, short_voice, monkeypatch):
    synthesizer, passes = fast_model.engine.synthesizer, []
    monkeypatch.setattr(synthesizer, "options", synthesizer.options.model_copy(update={"stream_policy": "grow"}))
    driver = Driver(fast_model)
    session = driver.open({"seed": 1, "stream": True}, short_voice, ["One little cat sat here."])
    with spying(fast_model.engine.lm, "forward", passes.append):
        while not driver.said[session]:
            driver.step()
    assert len(session.chunks[0].sequence.tokens) == 14 + 3
    assert len(passes) == 14 + 3 - 1  # the prompt gives the first token
    session.cancel()


def test_a_step_that_fails_beside_a_decode_fails_the_request(fast_model, short_voice, overlapping, monkeypatch):
    driver, lm = Driver(fast_model), fast_model.engine.lm
    overlapping()
    session = driver.open({"seed": 1}, short_voice, ["Hi.", "One little cat sat on a mat."])
    while session.chunks[0].phase is not Phase.AUDIO:
        driver.step()
    monkeypatch.setattr(lm, "step", lambda sequences: 1 / 0)
    driver.finish(session)
    assert (type(driver.done[session]), lm.model.runtime.threads) == (ZeroDivisionError, 2)


@pytest.mark.thorough
def test_an_engine_of_three_threads_overlaps_and_its_batch_size_changes_no_bit(standin, tmp_path):
    files = []
    for batch_size in (1, 8):
        with start_worker(standin, **FAST, threads=3, text="clean", batch_size=batch_size) as worker:
            folder = job_folder(tmp_path, str(batch_size))
            assert worker.generate({"input": "Hi. [pause:0.1s] Go on now. [pause:0.1s] So.", "seed": 1}, folder)["ok"]
            files.append((folder / "speech.wav").read_bytes())
    assert files[0] == files[1]


def test_a_failing_chunk_fails_its_own_request_only(fast_model, short_voice, monkeypatch):
    def decode(voice, codes, rng, poll):
        if len(codes) > 40:
            raise MemoryError
        return rng.normal(10)

    monkeypatch.setattr(fast_model.engine.synthesizer.codec, "decode", decode)
    driver = Driver(fast_model)
    bad = driver.open({"seed": 1}, short_voice, ["One little cat sat on the red mat.", "Hi."])
    good = driver.open({"seed": 1}, short_voice, ["Hi."] * 3)
    driver.finish(bad, good)
    assert (type(driver.done[bad]), driver.done[good], len(driver.said[good])) == (MemoryError, None, 3)


def test_each_sampling_setting_changes_the_tokens_of_its_request_only(fast_model, short_voice, no_audio):
    def tokens(fields):
        spoken = utterance(fast_model, fields, short_voice)
        spoken.collect()
        return list(spoken.segments[0].tokens)

    before = tokens(SHORT)
    for fields in SAMPLED.values():
        fields = fields | {"input": "The cat sat on the mat. " * 12}  # long enough for a token to come up twice
        with_all = tokens(fields)
        for name in fields.keys() - {"input", "seed"}:
            assert tokens(fields | {name: None}) != with_all, name
    assert tokens(SHORT) == tokens(SHORT | {"temperature": 0.8, "top_p": 0.8, "top_k": 50}) == before
