import dataclasses
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from support import CLIP_TEXT, PROJECT, SHORT, read_pcm, run_cli

from kitten_speech.audio.clip import usable_clip
from kitten_speech.audio.encode import encode_pcm
from kitten_speech.audio.wav import pcm16, wav
from kitten_speech.errors import RequestError
from kitten_speech.job import Job
from kitten_speech.models import saved
from kitten_speech.models.voice import Voice
from kitten_speech.qualify.asr import word_errors
from kitten_speech.worker.cloning import reference

CLONE = {"input": "", "clone": "clone.json"}


@pytest.fixture(scope="module")
def kittenmls(standin, clip, tmp_path_factory):
    """The PCM of kittenml's own generate(reference=...)."""
    out, request = tmp_path_factory.mktemp("reference"), SHORT | {"reference": str(clip), "reference_text": CLIP_TEXT}
    script = [sys.executable, "-I", PROJECT / "tests/kittenml_reference.py", standin, out]
    subprocess.run(script, input=json.dumps({"cloned": request}), text=True, check=True)
    return pcm16(np.fromfile(out / "cloned", "f4"))


@pytest.fixture(scope="module")
def references(ternary_worker, clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    shutil.copy(clip, folder / "ref0.wav")
    (folder / "clone.json").write_text(
        json.dumps({"name": "A", "references": [{"audio": "ref0.wav", "text": CLIP_TEXT}]})
    )
    assert ternary_worker.generate(CLONE, folder)["files"] == ["voice.json"]
    return json.loads((folder / "voice.json").read_bytes())["references"]


def test_a_voice_cloned_by_one_worker_gives_kittenmls_bits_in_another(eager_worker, references, kittenmls, tmp_path):
    [entry] = references
    assert (set(entry), len(entry["vq_codes"]), len(entry["vq_codes"][0])) == (
        {"text", "frames", "vq_codes"},
        1,
        entry["frames"],
    )
    (tmp_path / "voice.json").write_text(json.dumps(references))
    assert eager_worker.generate(SHORT | {"voice": "A", "voice_references": "voice.json"}, tmp_path)["ok"]
    assert read_pcm(tmp_path / "speech.wav").tobytes() == kittenmls


@pytest.mark.slow
def test_so_does_one_cloned_by_the_command(standin, clip, kittenmls, tmp_path):
    env, shared = {"XDG_DATA_HOME": str(tmp_path)}, ["--weights", standin, "--threads", 2, "--device", "cpu"]
    assert run_cli("clone", "Old Tom", clip, "--transcript", CLIP_TEXT, "--consent", *shared, env=env).returncode == 0
    run_cli("say", "Hi.", "--voice", "old tom", "--seed", 1, "--lm-decode", "eager", *shared, cwd=tmp_path, env=env)
    assert read_pcm(tmp_path / "speech.wav").tobytes() == kittenmls

    run_cli("clone", "Heard", clip, "--consent", "--whisper", "openai/whisper-base", *shared, env=env)
    assert word_errors(CLIP_TEXT, saved.read(tmp_path / "kitten-speech/voices/Heard.safetensors").transcript)[0] <= 1


def test_saved_voices_are_listed_kept_safe_and_removed(references, clip, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    voice = Voice.from_codes(references[0]["vq_codes"])
    assert saved.read(saved.save("Zoë", voice)).digest == voice.digest
    assert "Zoë" in run_cli("voices").out
    for name, message in (("ZOË", "already"), ("bruno", "built-in"), ("../x", "cannot name"), ("New", "--consent")):
        assert message in run_cli("clone", name, clip).err
    assert run_cli("voices", "--remove", "Bruno").returncode == 2
    assert run_cli("voices", "--remove", "zoë").returncode == 0
    assert saved.saved() == {}


def changed(references, **changes):
    return [reference(dataclasses.replace(Voice.from_codes(references[0]["vq_codes"]), **changes))]


BAD_REFERENCES = {
    "1 to 8": lambda good: [],
    "one row": lambda good: [{"vq_codes": [[1, 2], [3, 4]]}],
    "0 to 65535": lambda good: [{"vq_codes": [[-1, 1.5, None]]}],
    "not a usable voice": lambda good: [{"vq_codes": [good[0]["vq_codes"][0][:-1]]}],
    "damaged": lambda good: [{"vq_codes": [[*good[0]["vq_codes"][0][:-2], 77, 0]]}],
    "frames": lambda good: [good[0] | {"frames": 3}],
    "other weights": lambda good: changed(good, model="other"),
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


@pytest.mark.parametrize("name", ["mp3", "opus", "aac", "flac", "stereo"])
def test_a_clip_in_any_common_form(clip, tmp_path, name):
    samples = read_pcm(clip)
    if name == "stereo":
        soundfile.write(tmp_path / "clip", np.stack([samples.repeat(2)] * 2, 1), 48000, "PCM_24", format="WAV")
    else:
        (tmp_path / "clip").write_bytes(encode_pcm(samples.tobytes(), name, 24000))
    with usable_clip(tmp_path / "clip", "clip") as usable:
        assert abs(soundfile.info(usable).duration - len(samples) / 24000) < 0.2


def noise(seconds):
    return wav(np.random.default_rng(0).normal(0, 0.1, seconds * 24000).astype("f4"), 24000)


BAD_CLIPS = {"silent": wav(np.full(240_000, 0.2, "f4"), 24000), "too short": noise(4), "longer than 30": noise(31)}


@pytest.mark.parametrize("message", [*BAD_CLIPS, "no audio", "cannot read"])
def test_a_bad_clip_is_refused(tmp_path, message):
    if message != "cannot read":
        (tmp_path / "clip").write_bytes(BAD_CLIPS.get(message, b"#EXTM3U\n#EXTINF:9,\nother.wav\n"))
    with pytest.raises(RequestError, match=message), usable_clip(tmp_path / "clip", "clip"):
        pass


def test_a_clip_of_an_odd_length_speaks_in_the_tuned_decoder(fast_engine, eager_engine, clip, tmp_path):
    (tmp_path / "odd.wav").write_bytes(wav(read_pcm(clip)[: 3001 * 48].astype("f4") / 32768, 23920))
    voice = eager_engine.clone(tmp_path / "odd.wav", "Words.", Job())
    assert len(voice.prompt_mel) % 2 == 1
    ours, theirs = (engine.codec.decode(voice, [1, 2, 3], Job()) for engine in (fast_engine, eager_engine))
    assert len(ours) == len(theirs)
