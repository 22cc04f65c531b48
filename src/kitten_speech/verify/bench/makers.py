"""Times our engine against the makers' code, stage by stage. Theirs is made to choose our tokens."""

import statistics
from functools import partial
from typing import Any

from kitten_speech.core.job import Job, Watcher
from kitten_speech.core.request import Request
from kitten_speech.models.loaded import LoadedModel
from kitten_speech.pipeline.prepare import prepare
from kitten_speech.pipeline.utterance import Utterance
from kitten_speech.verify.base import Fixture
from kitten_speech.verify.catalog import bench_of


def compare_with_makers(loaded: LoadedModel, fixture: Fixture, rounds: int, watcher: Watcher) -> dict[str, Any]:
    """Return each stage's median times.

    Both sides run on the engine's thread, so that they use the same pool of threads.
    """
    bench = bench_of(loaded.model.family)
    utterances = []
    loaded.call(partial(bench.load_makers, loaded))

    def speak() -> Job:
        job = Job()
        utterances.append(Utterance(loaded, prepare(Request.parse(fixture), loaded.model), job))
        utterances[-1].collect()
        return job

    runs = []
    for index in range(rounds + 1):
        ours = bench.time_ours(speak)
        limits = loaded.call(bench.measure_limits)  # each round, because a shared machine's bandwidth comes and goes
        chunks = [(segment.tokens, segment.cut) for segment in utterances[-1].segments]
        theirs = loaded.call(partial(bench.time_makers, fixture, chunks))
        runs.append({"ours": ours, "limits": limits, "kittenml": theirs})
        watcher.progress(index + 1, rounds + 1)
    del runs[0]  # the warm-up

    def median(side: str, key: str) -> float:
        return statistics.median(run[side][key] for run in runs)

    work = bench.count_work(speak)
    stages: dict[str, dict[str, Any]] = {}
    for stage, bound in bench.stages.items():
        our_time, their_time = median("ours", stage), median("kittenml", stage)
        ratio = their_time / our_time
        stages[stage] = {"ours": our_time, "kittenml": their_time, "ratio": ratio, "bound": None, "share": None}
        if bound and work.get(stage):
            our_rate = work[stage] / our_time
            stages[stage] |= {"bound": bound, "share": our_rate / median("limits", bound)}
    return {
        **loaded.call(bench.describe_machine),
        "limits": {bound: median("limits", bound) for bound in limits},
        "tokens": sum(len(tokens) for tokens, _ in chunks),
        "audio_s": utterances[-1].duration,
        "stages": stages,
        "rounds": runs,
    }
