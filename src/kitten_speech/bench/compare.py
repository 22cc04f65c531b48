"""Times both sides stage by stage. kittenml is made to choose our tokens, so both do the same work."""

import statistics
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from kittenml import KittenTTS
from kittenml.kittentts2 import vocoder

from kitten_speech.bench import limits
from kitten_speech.engines.base import Engine
from kitten_speech.engines.kitten2 import native
from kitten_speech.engines.kitten2.checkpoint import DECODER_FILE, FOLDER
from kitten_speech.engines.kitten2.device import processor_name
from kitten_speech.engines.kitten2.engine import Kitten2
from kitten_speech.job import Job, Watcher
from kitten_speech.pipeline import Utterance
from kitten_speech.qualify.plan import FIXTURES, language_of
from kitten_speech.request import Request

STAGES = {"prompt": "operations", "tokens": "bytes", "flow": "operations", "vocoder": "operations", "whole": None}
Times = dict[str, float]


@contextmanager
def _timing(times: Times, owner: Any, name: str, stage: Callable[..., str]) -> Iterator[None]:
    inner = getattr(owner, name)

    def timed(*arguments: Any, **keywords: Any) -> Any:
        start, result = time.perf_counter(), inner(*arguments, **keywords)
        key = stage(*arguments, **keywords)
        times[key] = times.get(key, 0) + time.perf_counter() - start
        return result

    with patch.object(owner, name, timed):
        yield


def _decoder_timing(times: Times, s3gen: Any) -> ExitStack:
    stack = ExitStack()
    stack.enter_context(_timing(times, s3gen, "flow_inference", lambda *_, **__: "flow"))
    stack.enter_context(_timing(times, s3gen, "hift_inference", lambda *_, **__: "vocoder"))
    return stack


def _ours(engine: Kitten2, request: Request) -> tuple[Times, Utterance]:
    job, times, codec, tuned = Job(), Times(), engine.codec, engine.options.audio_decode == "tuned"
    with (
        _timing(times, codec, "flow", lambda *_: "flow")
        if tuned
        else _decoder_timing(times, vars(codec)["codec"].s3gen)
    ):
        start, utterance = time.perf_counter(), Utterance(engine, request, job)
        utterance.collect()
        times["whole"] = time.perf_counter() - start
    return job.timings | {"vocoder": job.timings["audio"] - times["flow"]} | times, utterance


def _theirs(model: Any, fixture: dict[str, Any], utterance: Utterance) -> Times:
    ids, times, draw = model.token_map, Times(), torch.multinomial
    ours = [
        [*(ids.audio_id_base + code for code in each.tokens), *[ids.speech_end_id] * (not each.cut)]
        for each in utterance.segments
    ]
    forced = iter([token for chunk in ours for token in chunk])

    def stage(inputs_embeds: torch.Tensor, **_: Any) -> str:
        return "prompt" if inputs_embeds.shape[1] > 1 else "steps"

    with (
        patch.object(torch, "multinomial", lambda *given, **named: draw(*given, **named).fill_(next(forced))),
        _timing(times, model.model.model, "forward", stage),
        _timing(times, model.model, "generate", lambda *_, **__: "tokens"),
        _decoder_timing(times, model.codec.s3gen),
    ):
        start = time.perf_counter()
        choices = {key: fixture[key] for key in ("voice", "preset") if key in fixture}
        model.generate(fixture["input"], **choices, normalize=language_of(fixture) == "en")
        times["whole"] = time.perf_counter() - start
    return times | {"tokens": times["tokens"] - times["prompt"]}


def _work(engine: Kitten2, request: Request) -> Counter[str]:
    """What each stage has to multiply or read, counted at the kernel's door in a run that is not timed."""
    work: Counter[str] = Counter()
    assert engine.decoder is not None
    position, codec = engine.decoder.position, engine.codec
    kernel, stage = native.library(), ["flow"]
    sizes = {
        "ks_linear": lambda a: ("prompt", 2 * a[4] * a[5] * a[6]) if a[4] > 1 else ("tokens", a[5] * a[6] * 34 // 128),
        "ks_head": lambda a: ("tokens", 2 * a[4] * a[5]),
        "ks_attend": lambda a: ("tokens", (a[9] == 1) * int(position) * 2 * a[11] * 260),
        "ks_convolve": lambda a: (stage[0], 2 * a[7] * a[8] * a[9] * a[10]),
        "ks_attend_all": lambda a: ("flow", (6 if a[2] else 4) * a[5] ** 2 * a[6] * 64),
    }

    def counting(size: Callable[[Any], tuple[str, int]], inner: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            work.update(dict([size(arguments)]))
            return inner(*arguments)

        return call

    def entering(name: str) -> tuple[str, int]:
        stage[0] = name
        return name, 0

    with ExitStack() as stack:
        for name, size in sizes.items():
            stack.enter_context(patch.object(kernel, name, counting(size, getattr(kernel, name))))
        stack.enter_context(patch.object(codec, "flow", counting(lambda _: entering("flow"), codec.flow)))
        stack.enter_context(patch.object(codec, "vocode", counting(lambda _: entering("vocoder"), codec.vocode)))
        Utterance(engine, request, Job()).collect()
    return work


def compare(engine: Engine, root: Path, name: str, rounds: int, watcher: Watcher) -> dict[str, Any]:
    assert isinstance(engine, Kitten2)
    with (
        patch.object(vocoder, "hf_hub_download", return_value=root / DECODER_FILE),
        warnings.catch_warnings(action="ignore", category=FutureWarning),
    ):
        model = KittenTTS(str(root / FOLDER), device="cpu")
    request, runs = Request.parse(FIXTURES[name]), []
    for index in range(rounds + 1):
        ours, utterance = _ours(engine, request)
        machine = limits.measure()  # in each round, because a shared machine's bandwidth comes and goes
        runs.append({"ours": ours, "limits": machine, "kittenml": _theirs(model, FIXTURES[name], utterance)})
        watcher.progress(index + 1, rounds + 1)
    work, stages = _work(engine, request), {}
    machine = {key: statistics.median(run["limits"][key] for run in runs[1:]) for key in machine}
    for stage, bound in STAGES.items():
        mine, theirs = (statistics.median(run[side][stage] for run in runs[1:]) for side in ("ours", "kittenml"))
        share = work[stage] / mine / machine[bound] if bound and work[stage] else None
        stages[stage] = {
            "ours": mine,
            "kittenml": theirs,
            "ratio": theirs / mine,
            "bound": share and bound,
            "share": share,
        }
    return {
        "processor": processor_name("cpu"),
        "threads": torch.get_num_threads(),
        "isa": next(isa for isa, address in native.instruction_sets().items() if address == native.choose_isa()),
        "limits": machine,
        "tokens": sum(len(segment.tokens) for segment in utterance.segments),
        "audio_s": utterance.duration,
        "stages": stages,
        "rounds": runs[1:],
    }
