"""The worker and the gate on the pretend CUDA device, where a device mix-up or a host read in a capture is an error."""

import json
import shutil

import numpy as np
import pytest
from pretend_cuda import environment
from support import CLIP_TEXT, SHORT, job_folder, opened, read_pcm, start_worker

from kitten_speech.checks import first_failure
from kitten_speech.qualify import evidence
from kitten_speech.qualify.gate import compare
from kitten_speech.qualify.plan import Plan

pytestmark = pytest.mark.slow

OPTIONS = {"device": "cuda", "lm_decode": "graphs", "graph_backend": "cudagraphs", "graph_tokens": 768}
MODULES = ()  # that every process imports once it has the device
SENTENCE = {"input": "One little cat sat here.", "seed": 1, "voice_references": "voice.json"}


@pytest.fixture(scope="module", autouse=True)
def children_have_the_device():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment(*MODULES).items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module")
def worker(standin):
    with start_worker(standin, **OPTIONS, stream=True, stream_policy="grow", keep_float=True) as worker:
        yield worker


def speak(worker, fields, folder):
    """The tokens of each chunk, and the samples."""
    reply = worker.generate(fields, folder)
    assert reply["ok"], worker.log()
    chunks = json.loads((folder / "speech.chunks.json").read_bytes())["chunks"]
    samples = read_pcm(folder / "speech.wav")
    assert samples.any() and reply["gpu_bytes"] > 0
    return [chunk["tokens"] for chunk in chunks], samples


def test_a_seed_repeats_and_a_stream_keeps_its_tokens_and_length(worker, short_voice, tmp_path):
    folder = job_folder(tmp_path, "job", short_voice)
    tokens, whole = speak(worker, SENTENCE, folder)
    streamed_tokens, streamed = speak(worker, SENTENCE | {"stream": True}, folder)
    assert (streamed_tokens, len(streamed)) == (tokens, len(whole))
    assert not np.array_equal(streamed, whole)  # so it was made in windows
    assert np.array_equal(speak(worker, SENTENCE, folder)[1], whole)


def test_a_voice_is_cloned_and_speaks(worker, clip, tmp_path):
    shutil.copy(clip, tmp_path / "clip.wav")
    order = {"name": "A", "references": [{"audio": "clip.wav", "text": CLIP_TEXT}]}
    (tmp_path / "clone.json").write_text(json.dumps(order))
    assert worker.generate({"input": "", "clone": "clone.json"}, tmp_path)["ok"], worker.log()
    speak(worker, SHORT | {"voice": "A", "voice_references": "voice.json"}, tmp_path)


def test_the_gate_passes(standin, tmp_path):
    plan = Plan(opened(standin, **OPTIONS), tmp_path, tmp_path / "baselines", {"F": SHORT | {"voice": "Bruno"}})
    evidence.record_reference(plan, tmp_path / "reference")
    found, runtime = evidence.gather(plan, tmp_path / "reference")
    assert runtime["device"] == "Pretend GPU" and "cuda_random.0" in found["F"].reference
    assert first_failure(list(compare(plan, "F", found["F"]))) is None
