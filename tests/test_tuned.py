"""audio_decode=tuned against kittenml's decoder, and the disk cache that makes it start quickly."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import FAST, SHORT, load_engine

from kitten_speech.engines.kitten2.codec import base, vocoder
from kitten_speech.job import Job
from kitten_speech.models import cache
from kitten_speech.pipeline import Utterance
from kitten_speech.qualify.checks import snr_db
from kitten_speech.request import Request

CODES = list(range(0, 6500, 200))


def test_the_stages_are_kittenmls_and_the_tuned_ones_within_50_db(eager_engine, fast_engine):
    theirs, ours, voice = eager_engine.codec, fast_engine.codec, fast_engine.voices.built_in("Bruno", Job())
    torch.manual_seed(1)
    whole, after = theirs.decode(voice, CODES, Job()), torch.get_rng_state()
    torch.manual_seed(1)
    noise = base.flow_noise(voice, len(base.closed(CODES)), ours.device)
    mel = theirs.flow(voice, base.closed(CODES), noise, Job())
    source, _ = base.source(ours.pitch(mel), *base.source_noise(mel.shape[1], ours.device), ours.mixer)
    wave = theirs.vocode(mel, source, Job())
    assert torch.equal(torch.get_rng_state(), after)
    assert base.fade_in(wave.clone()).numpy().tobytes() == whole.tobytes()
    assert snr_db(ours.flow(voice, base.closed(CODES), noise, Job()).numpy(), mel.numpy()) > 50
    assert snr_db(ours.vocode(mel, source, Job()).numpy(), wave.numpy()) > 50


@torch.no_grad()
def test_a_voiced_source_is_kittenmls_too(eager_engine):
    """The stand-in's own pitch is never voiced."""
    hift, pitch = eager_engine.codec.codec.s3gen.mel2wav, torch.tensor([0, 5, 110.5, 220, 90, 0, 301] * 9)
    torch.manual_seed(2)
    theirs = hift.m_source(hift.f0_upsamp(pitch[None, None]).transpose(1, 2))[0].flatten()
    torch.manual_seed(2)
    assert torch.equal(
        base.source(pitch, *base.source_noise(len(pitch), pitch.device), eager_engine.codec.mixer)[0], theirs
    )


def test_the_vocoders_windows_leave_no_seam(fast_engine, monkeypatch):
    torch.manual_seed(3)
    mel, source = torch.randn(80, 101), torch.randn(101 * 480) / 10
    whole = fast_engine.codec.vocode(mel, source, Job())
    monkeypatch.setattr(vocoder, "WINDOW_FRAMES", 30)
    assert (fast_engine.codec.vocode(mel, source, Job()) - whole).abs().max() < 1e-3 * whole.std()


def speak(engine):
    return Utterance(engine, Request.parse(SHORT | {"voice": "Luna"}), Job()).collect().samples


@pytest.mark.slow
def test_filling_using_and_bypassing_the_cache_give_the_same_bits(standin, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    filling = speak(load_engine(standin, **FAST, warm_voices=[]))
    entries = {path: path.stat().st_mtime_ns for path in cache.folder().iterdir()}
    assert len(entries) == 5  # the tokenizer, the tiles, the decoder, a voice and its prefix
    assert np.array_equal(speak(load_engine(standin, **FAST, warm_voices=[])), filling)
    assert {path: path.stat().st_mtime_ns for path in cache.folder().iterdir()} == entries
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/cache")
    assert np.array_equal(speak(load_engine(standin, **FAST, warm_voices=[])), filling)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def read(source="a", before=lambda: None):
        def write(path):
            before()
            read.writes += 1
            path.write_text(source * 100)

        with cache.cached("slot", [source], write) as path:
            return path.read_text()

    read.writes = 0
    return read


def test_an_entry_is_made_once_and_a_stale_one_is_replaced(read, monkeypatch):
    assert (read(), read(), read.writes) == ("a" * 100, "a" * 100, 1)
    assert (read("b"), read.writes) == ("b" * 100, 2)
    monkeypatch.setattr(cache, "FORMAT", cache.FORMAT + 1)
    assert (read("b"), read.writes) == ("b" * 100, 3)
    assert len(list(cache.folder().iterdir())) == 1


@pytest.mark.parametrize("damage", ["", "a" * 99 + "x"])
def test_a_damaged_entry_is_made_again(read, damage):
    read()
    next(cache.folder().iterdir()).write_text(damage)
    assert (read(), read(), read.writes) == ("a" * 100, "a" * 100, 2)


def test_a_cache_that_cannot_be_written_is_bypassed(read, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/cache")
    assert (read(), read(), read.writes) == ("a" * 100, "a" * 100, 2)


def test_two_can_fill_it_at_once(read):
    both = threading.Barrier(2, timeout=10)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: read(before=both.wait), range(2))) == ["a" * 100] * 2
    assert len(list(cache.folder().iterdir())) == 1
