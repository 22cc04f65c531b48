import dataclasses
import itertools
import json
import shutil

import numpy as np
import pytest
from support import CLIP_TEXT, SHORT, job_folder, read_pcm, run_cli

from kitten_speech.audio.wav import pcm16, wav
from kitten_speech.core.job import Job, never_cancelled
from kitten_speech.engine.rng import Rng
from kitten_speech.errors import RequestError
from kitten_speech.models.kitten2.voice.conditioning import Conditioning
from kitten_speech.verify.qualify.asr import word_errors
from kitten_speech.voices import library
from kitten_speech.voices.voice import Voice
from kitten_speech.worker import commands
from kitten_speech.worker.cloning import reference
from kitten_speech.worker.protocol import Generate

CLONE = {"input": "", "clone": "clone.json"}


@pytest.fixture(scope="module")
def references(short_voice):
    return [reference(short_voice)]


def cloned_by(worker, clip, folder):
    shutil.copy(clip, folder / "ref0.wav")
    (folder / "clone.json").write_text(
        json.dumps({"name": "A", "references": [{"audio": "ref0.wav", "text": CLIP_TEXT}]})
    )
    assert worker.generate(CLONE, folder)["files"] == ["voice.json"]
    return json.loads((folder / "voice.json").read_bytes())["references"]


@pytest.mark.slow
def test_a_voice_cloned_with_eager_gives_kittenmls_bits(eager_worker, clip, kittenmls, tmp_path):
    [entry] = cloned = cloned_by(eager_worker, clip, tmp_path)
    assert (set(entry), len(entry["vq_codes"]), len(entry["vq_codes"][0])) == (
        {"text", "frames", "vq_codes"},
        1,
        entry["frames"],
    )
    (tmp_path / "voice.json").write_text(json.dumps(cloned))
    assert eager_worker.generate(SHORT | {"voice": "A", "voice_references": "voice.json"}, tmp_path)["ok"]
    assert read_pcm(tmp_path / "speech.wav").tobytes() == pcm16(kittenmls["cloned"])


@pytest.mark.thorough
def test_so_does_one_cloned_by_the_command(standin, clip, kittenmls, tmp_path):
    env, shared = {"XDG_DATA_HOME": str(tmp_path)}, ["--weights", standin, "--threads", 2, "--device", "cpu"]
    words = ["--transcript", CLIP_TEXT, "--consent"]
    assert run_cli("clone", "Old Tom", clip, *words, "--lm-decode", "eager", *shared, env=env).returncode == 0
    run_cli("say", "Hi.", "--voice", "old tom", "--seed", 1, "--lm-decode", "eager", *shared, cwd=tmp_path, env=env)
    assert read_pcm(tmp_path / "speech.wav").tobytes() == pcm16(kittenmls["cloned"])

    run_cli("clone", "Heard", clip, "--consent", "--whisper", "openai/whisper-base", *shared, env=env)
    assert word_errors(CLIP_TEXT, library.read(tmp_path / "kitten-speech/voices/Heard.safetensors").transcript)[0] <= 1


@pytest.mark.slow
def test_a_voice_cloned_on_one_path_speaks_on_the_other(eager_worker, ternary_worker, clip, tmp_path):
    for number, (cloner, speaker) in enumerate(itertools.permutations([eager_worker, ternary_worker])):
        folder = job_folder(tmp_path, str(number))
        cloned_by(cloner, clip, folder)
        assert speaker.generate(SHORT | {"voice": "A", "voice_references": "voice.json"}, folder)["ok"]
        assert read_pcm(folder / "speech.wav").any()


def test_saved_voices_are_listed_kept_safe_and_removed(references, clip, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    voice = Voice.from_codes(references[0]["vq_codes"])
    assert library.read(library.save("Zoë", voice, ())).digest == voice.digest
    assert "Zoë" in run_cli("voices").out
    for name, message in (("ZOË", "already"), ("bruno", "built-in"), ("../x", "cannot name"), ("New", "--consent")):
        assert message in run_cli("clone", name, clip).err
    assert run_cli("voices", "--remove", "Bruno").returncode == 2
    assert run_cli("voices", "--remove", "zoë").returncode == 0
    assert library.paths() == {}


def changed(references, **tensors):
    voice = Voice.from_codes(references[0]["vq_codes"])
    return [reference(dataclasses.replace(voice, tensors=voice.tensors | tensors))]


def relabelled(references, **changes):
    return [reference(dataclasses.replace(Voice.from_codes(references[0]["vq_codes"]), **changes))]


BAD_REFERENCES = {
    "1 to 32": lambda good: [],
    "one row": lambda good: [{"vq_codes": [[1, 2], [3, 4]]}],
    "0 to 65535": lambda good: [{"vq_codes": [[-1, 1.5, None]]}],
    "not a usable voice": lambda good: [{"vq_codes": [good[0]["vq_codes"][0][:-1]]}],
    "damaged": lambda good: [{"vq_codes": [[*good[0]["vq_codes"][0][:-2], 77, 0]]}],
    "frames": lambda good: [good[0] | {"frames": 3}],
    "other weights": lambda good: relabelled(good, encoder="other"),
    "cloned with other": lambda good: relabelled(good, family="other"),
    "tensors are not": lambda good: changed(good, more=np.zeros(1, "f4")),
    "tokens does not fit": lambda good: changed(good, tokens=np.array([6561], "i4")),
    "x_vector does not fit": lambda good: changed(good, x_vector=np.full(192, np.nan, "f4")),
}


@pytest.mark.parametrize("message", BAD_REFERENCES)
def test_malformed_codes_are_a_400(ternary_worker, references, tmp_path, message):
    (tmp_path / "voice.json").write_text(json.dumps({"references": BAD_REFERENCES[message](references)}))
    reply = ternary_worker.generate(SHORT | {"voice_references": "voice.json"}, tmp_path)
    assert reply["type"] == "invalid_request_error"
    assert message in reply["error"]


def test_file_names_cannot_leave_the_job_folder(ternary_worker, references, clip, tmp_path):
    job = tmp_path / "job"
    job.mkdir()
    (tmp_path / "voice.json").write_text(json.dumps(references))
    (job / "link.json").symlink_to(tmp_path / "voice.json")
    for name in ("../voice.json", str(tmp_path / "voice.json"), "link.json", "a\0", ".", 5):
        assert "job's folder" in ternary_worker.generate(SHORT | {"voice_references": name}, job)["error"]
    (job / "clone.json").write_text(json.dumps({"references": [{"audio": str(clip), "text": "Words."}]}))
    assert "job's folder" in ternary_worker.generate(CLONE, job)["error"]
    assert "option references" in ternary_worker.generate(SHORT | {"references": "clone.json"}, job)["error"]


@pytest.mark.slow
def test_a_clip_of_an_odd_length_speaks_in_the_tuned_decoder(fast_model, eager_model, clip, tmp_path):
    (tmp_path / "odd.wav").write_bytes(wav(read_pcm(clip)[: 3001 * 48].astype("f4") / 32768, 23920))
    voice = eager_model.clone(tmp_path / "odd.wav", "Words.", Job())
    voice = Conditioning.of(voice, voice.encoder)
    assert len(voice.prompt_mel) % 2 == 1
    codecs = (loaded.engine.synthesizer.codec for loaded in (fast_model, eager_model))
    ours, theirs = (codec.decode(voice, [1, 2, 3], Rng(0), never_cancelled) for codec in codecs)
    assert len(ours) == len(theirs)


def test_references_beside_a_cloned_voice_are_refused(fast_model, references, tmp_path, monkeypatch):
    monkeypatch.setattr(fast_model, "options", fast_model.options.model_copy(update={"references": True}))
    (tmp_path / "voice.json").write_text(json.dumps(references))
    speech = SHORT | {"references": "voice.json", "voice_references": "voice.json"}
    with pytest.raises(RequestError, match="the model takes one"):
        commands.generate(fast_model, Generate(tmp_path, speech), Job(), print)
