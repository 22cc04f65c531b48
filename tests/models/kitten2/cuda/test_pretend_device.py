"""The worker and the gate on the pretend CUDA device, where a device mix-up or a host read in a capture is an error."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from support import CLIP_TEXT, FAST, SHORT, job_folder, opened, read_pcm, start_worker

from kitten_speech.verify.checks import first_failure
from kitten_speech.verify.qualify import evidence
from kitten_speech.verify.qualify.gate import compare
from kitten_speech.verify.qualify.task import QualifyTask

pytestmark = pytest.mark.slow

OPTIONS = FAST | {"device": "cuda"}
IN_VOICE = {"voice_references": "voice.json"}
SENTENCE = {"input": "One little cat sat here.", "seed": 1} | IN_VOICE


@pytest.fixture(scope="module")
def worker(standin, children_have_the_device):
    options = {"stream": True, "stream_policy": "grow", "keep_float": True, "concurrency": 4, "warm_voices": []}
    with children_have_the_device("kernel_twins"), start_worker(standin, **OPTIONS, **options) as worker:
        yield worker


def result(folder):
    """The tokens of each chunk, and the samples."""
    chunks = json.loads((folder / "speech.chunks.json").read_bytes())["chunks"]
    samples = read_pcm(folder / "speech.wav")
    assert samples.any()
    return [chunk["tokens"] for chunk in chunks], samples.tolist()


def speak(worker, fields, folder):
    reply = worker.generate(fields, folder)
    assert reply["ok"], worker.log()
    assert reply["gpu_bytes"] > 0
    return result(folder)


def test_a_stream_among_others_keeps_its_tokens_and_length_and_they_their_bits(worker, short_voice, tmp_path):
    folders = [job_folder(tmp_path, name, short_voice) for name in ("whole", "streamed", "other")]
    tokens, whole = speak(worker, SENTENCE, folders[0])
    for folder, fields in zip(folders, (SENTENCE, SENTENCE | {"stream": True}, SHORT | IN_VOICE), strict=True):
        worker.start(fields, folder)
    assert all(reply["ok"] for reply in worker.replies(3)), worker.log()
    assert result(folders[0]) == (tokens, whole)
    streamed_tokens, streamed = result(folders[1])
    assert (streamed_tokens, len(streamed)) == (tokens, len(whole))
    assert streamed != whole  # so it was made in commits


@pytest.mark.thorough
def test_a_voice_is_cloned_and_speaks(worker, clip, tmp_path):
    shutil.copy(clip, tmp_path / "clip.wav")
    order = {"name": "A", "references": [{"audio": "clip.wav", "text": CLIP_TEXT}]}
    (tmp_path / "clone.json").write_text(json.dumps(order))
    assert worker.generate({"input": "", "clone": "clone.json"}, tmp_path)["ok"], worker.log()
    speak(worker, SHORT | {"voice": "A"} | IN_VOICE, tmp_path)


@pytest.mark.thorough
def test_the_triton_kernels_speak_as_plain_torch_does(standin, worker, short_voice, children_have_the_device, tmp_path):
    """In the interpreter, and so with a prompt of few tokens."""
    tensors = short_voice.tensors | {"tokens": short_voice.tensors["tokens"][:8]}
    folder = job_folder(tmp_path, "job", dataclasses.replace(short_voice, transcript="So.", tensors=tensors))
    with children_have_the_device("interpreted_kernels"):
        interpreted = start_worker(standin, **OPTIONS, keep_float=True, warm_voices=[], batch_size=1)
    with interpreted:
        [tokens], samples = speak(interpreted, SHORT | IN_VOICE, folder)
    assert len(tokens) > 3
    assert ([tokens], samples) == speak(worker, SHORT | IN_VOICE, folder)


@pytest.mark.thorough
def test_the_gate_passes(standin, children_have_the_device, tmp_path):
    plan = QualifyTask(opened(standin, **OPTIONS), tmp_path, tmp_path / "baselines", {"F": SHORT | {"voice": "Bruno"}})
    with children_have_the_device("kernel_twins"):
        evidence.record_reference(plan, tmp_path / "reference")
        found, runtime = evidence.gather(plan, tmp_path / "reference")
    assert runtime["device"] == "Pretend GPU" and "cuda_random.0" in found["F"].reference
    checks = list(compare(plan, "F", found["F"]))
    assert first_failure(checks) is None
    assert {"kitten-tts-2-ternary-decode", "kitten-tts-2-tuned-audio"} <= {check.level for check in checks}
    assert np.isfinite(found["F"].probe["logits.0"]).all()
