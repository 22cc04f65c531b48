"""The section engine on a GPU: a Speaker on a stand-in loads, streams, speaks several requests at once, and cancels."""

import itertools
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch

from gpu_checks.findings import Findings, Setup
from kitten_speech import Speaker
from kitten_speech.audio.wav import Samples
from kitten_speech.models.kitten2.codec.base import LOOKAHEAD
from kitten_speech.models.kitten2.codec.commit_plan import PACES
from kitten_speech.models.kitten2.codec.stream import ChunkStream
from kitten_speech.models.kitten2.cuda.compiler import prepare_compiler
from kitten_speech.models.kitten2.cuda.lm import CudaLM
from kitten_speech.verify.kitten2.standin.build import build

SENTENCE = "The quick brown fox jumps over the lazy dog, and then runs far away."
# For each size: a request's text, how many run at once, and the seconds of the voice's clip.
CASES = {"full": (SENTENCE, 8, 10), "tiny": ("One little cat.", 3, 3)}


class Take(NamedTuple):
    pieces: list[Samples]
    first_audio_s: float
    seconds: float

    @property
    def samples(self) -> Samples:
        return np.concatenate(self.pieces)

    def sounds_like(self, other: "Take") -> bool:
        return np.array_equal(self.samples, other.samples)


def check_speaking(setup: Setup, findings: Findings) -> None:
    text, at_once, clip_seconds = CASES[setup.size]
    prepare_compiler()  # first, so that the kernels stay in the usual cache
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = os.environ["XDG_DATA_HOME"] = folder  # and nothing of the stand-in does
        weights = Path(folder, "weights")
        build(weights, "kitten-tts-2", setup.size, clip_seconds=clip_seconds)
        start = time.perf_counter()
        with Speaker(weights=weights, device="cuda", lm_decode="ternary", audio_decode="tuned") as speaker:
            findings.note("load_s", time.perf_counter() - start)
            with _spy(torch.cuda.CUDAGraph, "capture_begin") as capture:
                streamed = check_stream(speaker, text, findings)
                check_batch(speaker, text, at_once, findings)
                check_cancel(speaker, text, streamed, findings)
            findings.expect(not capture.called, "no request waits for a capture")
            findings.note("reserved_bytes", torch.cuda.memory_reserved())


def check_stream(speaker: Speaker, text: str, findings: Findings) -> Take:
    first, second = (_take(speaker, text, 0) for _ in range(2))
    for name, take in (("first", first), ("second", second)):
        findings.note(f"{name}_request_first_audio_ms", 1000 * take.first_audio_s)
        findings.note(f"{name}_request_rtf", take.seconds / (len(take.samples) / speaker.sample_rate))
    findings.expect(len(first.pieces) > 1 and bool(first.samples.any()), "a stream comes in pieces")
    findings.expect(first.sounds_like(second), "a seed repeats")
    needed = PACES["cuda"].first_tokens + LOOKAHEAD
    findings.expect(_steps_before_audio(speaker, text) == needed, f"the first commit waits for {needed} tokens only")
    return first


def check_batch(speaker: Speaker, text: str, at_once: int, findings: Findings) -> None:
    take = partial(_take, speaker, text)
    alone = [take(seed) for seed in range(at_once)]
    findings.note("unstreamed_rtf", alone[1].seconds / (len(alone[1].samples) / speaker.sample_rate))
    start = time.perf_counter()
    with ThreadPoolExecutor(at_once) as threads:
        together = list(threads.map(take, range(at_once)))
    audio_s = sum(len(each.samples) for each in together) / speaker.sample_rate
    findings.note(f"rtf_of_{at_once}_at_once", (time.perf_counter() - start) / audio_s)
    claim = f"each of {at_once} requests at once, streamed or not, gets the bits that it gets alone"
    findings.expect(all(map(Take.sounds_like, together, alone)), claim)


def check_cancel(speaker: Speaker, text: str, expected: Take, findings: Findings) -> None:
    pieces = speaker.stream(" ".join([text] * 4), seed=1)
    next(pieces)
    del pieces  # which cancels it, as leaving a loop does
    after = _take(speaker, text, 0)
    findings.note("first_audio_after_a_cancel_ms", 1000 * after.first_audio_s)
    findings.expect(after.sounds_like(expected), "a stream that is cancelled leaves the next one its bits")


def _steps_before_audio(speaker: Speaker, text: str) -> int:
    calls = mock.Mock()
    with _spy(CudaLM, "advance") as advance, _spy(ChunkStream, "commit") as commit:
        calls.attach_mock(advance, "advance")
        calls.attach_mock(commit, "commit")
        _take(speaker, text, 0)
    before = itertools.takewhile(lambda call: call[0] == "advance", calls.mock_calls)
    return sum(call.args[-1].shape[1] for call in before)  # its noise has a row for each step


def _spy(owner: type, method: str) -> AbstractContextManager[mock.Mock]:
    return mock.patch.object(owner, method, autospec=True, side_effect=getattr(owner, method))


def _take(speaker: Speaker, text: str, seed: int) -> Take:
    """Speak a request, which is streamed if its seed is even."""
    start = time.perf_counter()
    pieces = iter([speaker.speak(text, seed=seed).samples]) if seed % 2 else speaker.stream(text, seed=seed)
    first = next(pieces)
    first_audio_s = time.perf_counter() - start
    return Take([first, *pieces], first_audio_s, time.perf_counter() - start)
