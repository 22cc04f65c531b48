"""audio_decode=tuned against kittenml's decoder, and the disk cache that makes it start quickly."""

import dataclasses

import pytest
import torch
from support import FAST, SHORT, load, samples_of

from kitten_speech.audio.snr import snr_db
from kitten_speech.core.job import never_cancelled
from kitten_speech.engine.rng import Rng
from kitten_speech.hub import cache
from kitten_speech.models.kitten2.codec import base, staged
from kitten_speech.models.kitten2.voice.voices import Voices
from kitten_speech.models.kitten2.weights.checkpoint import Checkpoint

CODES = list(range(0, 6500, 200))


@pytest.mark.parametrize("prompt_tokens", [10, pytest.param(150, marks=pytest.mark.slow)])
def test_the_stages_are_kittenmls_and_the_tuned_ones_within_50_db(eager_model, fast_model, prompt_tokens):
    theirs, ours = eager_model.engine.synthesizer.codec, fast_model.engine.synthesizer.codec
    voice = fast_model.engine.synthesizer.voices.built_in("Bruno", never_cancelled)
    voice = dataclasses.replace(
        voice, prompt_tokens=voice.prompt_tokens[:prompt_tokens], prompt_mel=voice.prompt_mel[: 2 * prompt_tokens]
    )
    their_rng, rng, padded = Rng(1), Rng(1), base.pad_with_silence(CODES)
    whole = theirs.decode(voice, CODES, their_rng, never_cancelled)
    noise = base.flow_noise(voice, len(padded), rng)
    mel = theirs.flow(voice, padded, noise, never_cancelled)
    source, _ = base.source(ours.pitch(mel), *base.source_noise(mel.shape[1], rng), ours.mixer)
    wave = theirs.vocode(mel, source, never_cancelled)
    assert torch.equal(rng.cpu.get_state(), their_rng.cpu.get_state())
    assert base.fade_in(wave.clone()).numpy().tobytes() == whole.tobytes()
    assert snr_db(ours.flow(voice, padded, noise, never_cancelled).numpy(), mel.numpy()) > 50
    assert snr_db(ours.vocode(mel, source, never_cancelled).numpy(), wave.numpy()) > 50


@torch.no_grad()
def test_a_voiced_source_is_kittenmls_too(eager_model):
    """The stand-in's own pitch is never voiced."""
    codec = eager_model.engine.synthesizer.codec
    hift, pitch = codec.codec.s3gen.mel2wav, torch.tensor([0, 5, 110.5, 220, 90, 0, 301] * 9)
    torch.manual_seed(2)
    theirs = hift.m_source(hift.f0_upsamp(pitch[None, None]).transpose(1, 2))[0].flatten()
    assert torch.equal(base.source(pitch, *base.source_noise(len(pitch), Rng(2)), codec.mixer)[0], theirs)


def test_the_vocoders_windows_leave_no_seam(fast_model, monkeypatch):
    codec = fast_model.engine.synthesizer.codec
    torch.manual_seed(3)
    mel, source = torch.randn(80, 101), torch.randn(101 * 480) / 10
    whole = codec.vocode(mel, source, never_cancelled)
    monkeypatch.setattr(staged, "WINDOW_FRAMES", 30)
    assert (codec.vocode(mel, source, never_cancelled) - whole).abs().max() < 1e-3 * whole.std()


@pytest.mark.thorough
def test_filling_using_and_bypassing_the_cache_give_the_same_bits(standin, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def speak():
        return samples_of(load(standin, **FAST, warm_voices=[]), SHORT | {"voice": "Luna"})

    filling = speak()
    entries = {path: path.stat().st_ino for path in cache.folder().iterdir()}
    assert len(entries) == 5  # the tokenizer, the tiles, the decoder, a voice and its prefix
    assert speak() == filling
    assert {path: path.stat().st_ino for path in cache.folder().iterdir()} == entries
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/cache")
    assert speak() == filling


def test_without_a_disk_cache_a_built_in_voice_is_encoded_once(fast_model, short_voice, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/cache")
    voices, encoded = Voices(Checkpoint(fast_model.model), "cpu", encoders=None), []
    monkeypatch.setattr(voices, "encode", lambda clip, *rest: encoded.append(clip.name) or short_voice)
    for name in ("Luna", "Kiki", "Luna", "Luna", "Kiki"):
        voices.conditioning(name, None, never_cancelled)
    assert encoded == ["luna.wav", "kiki.wav"]
