"""Times the stages of our engine and of kittenml, and counts the work that ours need."""

import math
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from kitten_speech.core.job import Job
from kitten_speech.engine.torch_device import use_threads
from kitten_speech.kernels import native
from kitten_speech.kernels.native import SPAN
from kitten_speech.models.kitten2.batching.engine import BatchingEngine
from kitten_speech.models.kitten2.codec.tuned import TunedCodec
from kitten_speech.models.kitten2.lm.kernel import matrix_shape
from kitten_speech.models.kitten2.lm.qwen3 import Layer
from kitten_speech.models.kitten2.lm.ternary import TernaryLM
from kitten_speech.models.kitten2.weights.checkpoint import Checkpoint
from kitten_speech.models.loaded import LoadedModel
from kitten_speech.system.gpu import processor_name
from kitten_speech.verify.base import Bench, Fixture, Times
from kitten_speech.verify.kitten2 import limits
from kitten_speech.verify.kitten2.gate import is_english
from kitten_speech.verify.kitten2.spying import Call, spying


@contextmanager
def _timing(times: Times, stage: str, owner: Any, method: str) -> Iterator[None]:
    def add(call: Call) -> None:
        times[stage] += call.seconds

    with spying(owner, method, add):
        yield


class Kitten2Bench(Bench):
    def __init__(self) -> None:
        self._threads = native.runtime(None).threads
        self.fast_options = {"lm_decode": "ternary"}
        self.stages = {
            "prompt": "operations",
            "tokens": "bytes",
            "flow": "operations",
            "vocoder": "operations",
            "whole": None,
        }

    def load_makers(self, loaded: LoadedModel) -> None:
        from kittenml import KittenTTS
        from kittenml.kittentts2 import vocoder

        assert isinstance(loaded.engine, BatchingEngine)
        self._engine = loaded.engine
        self._threads = native.runtime(loaded.options.threads).threads
        use_threads(self._threads)  # kittenml gets as many as our kernel has
        checkpoint = Checkpoint(loaded.model)
        vocoder.hf_hub_download = lambda **_: checkpoint.decoder_file  # its one download
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            self._kitten = KittenTTS(str(checkpoint.folder), device="cpu")

    def time_ours(self, speak: Callable[[], Job]) -> Times:
        times: Times = defaultdict(float)
        codec: Any = self._engine.synthesizer.codec
        if isinstance(codec, TunedCodec):
            timing_flow = _timing(times, "flow", codec, "flow")
        else:
            timing_flow = _timing(times, "flow", codec.codec.s3gen, "flow_inference")
        start = time.perf_counter()
        with timing_flow:
            job = speak()
        times["whole"] = time.perf_counter() - start
        return job.timings | times | {"vocoder": job.timings["audio"] - times["flow"]}

    def time_makers(self, fixture: Fixture, chunks: Sequence[tuple[Sequence[int], bool]]) -> Times:
        kitten = self._kitten
        ids = self._kitten.token_map
        forced: list[int] = []
        for codes, cut in chunks:
            forced += [ids.audio_id_base + code for code in codes]
            if not cut:
                forced.append(ids.speech_end_id)
        forced.reverse()  # they are popped from the end
        times: Times = defaultdict(float)

        def add_prompt_time(call: Call) -> None:
            if call.keywords["inputs_embeds"].shape[1] > 1:
                times["prompt"] += call.seconds

        choices = {key: fixture[key] for key in ("voice", "preset") if key in fixture}
        with (
            spying(torch, "multinomial", lambda call: call.result.fill_(forced.pop())),
            spying(kitten.model.model, "forward", add_prompt_time),
            _timing(times, "tokens", kitten.model, "generate"),
            _timing(times, "flow", kitten.codec.s3gen, "flow_inference"),
            _timing(times, "vocoder", kitten.codec.s3gen, "hift_inference"),
            _timing(times, "whole", kitten, "generate"),
        ):
            kitten.generate(fixture["input"], **choices, normalize=is_english(fixture))
        times["tokens"] -= times["prompt"]
        return dict(times)

    def count_work(self, speak: Callable[[], Job]) -> Mapping[str, int]:
        """Count the work where the kernel is called, in a run that is not timed."""
        counter = _WorkCounter()
        lm = self._engine.lm
        codec = self._engine.synthesizer.codec
        assert isinstance(lm, TernaryLM)
        spies: list[tuple[Any, str, Callable[[Call], None]]] = [
            (lm.model, "forward", lambda call: counter.layers(call, lm.model.layers)),
            (lm.model.ops, "head", counter.head),
            (lm, "start", lambda call: counter.assign("prompt", "operations")),
            (lm, "step", lambda call: counter.assign("tokens", "bytes")),
        ]
        if isinstance(codec, TunedCodec):
            spies += [
                (codec.net, "convolve", lambda call: counter.convolution(call, codec.net.weights)),
                (codec.net, "attend", counter.full_attention),
                (codec, "flow", lambda call: counter.assign("flow", "operations")),
                (codec, "vocode", lambda call: counter.assign("vocoder", "operations")),
            ]
        with ExitStack() as stack:
            for spy in spies:
                stack.enter_context(spying(*spy))
            speak()
        return counter.by_stage

    def measure_limits(self) -> dict[str, float]:
        return limits.measure(self._threads)

    def describe_machine(self) -> dict[str, Any]:
        [isa] = [name for name, address in native.instruction_sets().items() if address == native.choose_isa()]
        return {"processor": processor_name("cpu"), "threads": self._threads, "isa": isa}


class _WorkCounter:
    """Adds up the layers' bytes and operations, and assigns them to a stage when that ends.

    A multiply and its add are two operations. A layer counts as its plain form, however few multiplies it needs.
    """

    def __init__(self) -> None:
        self.by_stage: Counter[str] = Counter()
        self._work: Counter[str] = Counter()

    def assign(self, stage: str, bound: str) -> None:
        self.by_stage[stage] += self._work[bound]
        self._work.clear()

    def layers(self, call: Call, layers: Sequence[Layer[Any]]) -> None:
        x, positions, caches = call.arguments
        for layer in layers:
            for matrix in (layer.qkv, layer.out, layer.gate_up, layer.down):
                self._work["operations"] += 2 * len(x) * math.prod(matrix_shape(matrix))
                self._work["bytes"] += matrix.nbytes
        self._work["bytes"] += int(positions.sum()) * caches[0].position_bytes

    def head(self, call: Call) -> None:
        _, rows = call.arguments
        self._work["bytes"] += rows.nbytes

    def convolution(self, call: Call, weights: Mapping[str, Any]) -> None:
        name, x, *_ = call.arguments
        output_spans, *_, taps, input_spans, _ = weights[f"{name}.blocks"].shape
        taps = int(weights.get(f"{name}.taps", taps))  # a Winograd layer keeps its plain form's count there
        self._work["operations"] += 2 * len(x) * (output_spans * SPAN) * taps * (input_spans * SPAN)

    def full_attention(self, call: Call) -> None:
        frames, width = call.result.shape
        products = 2 if call.arguments[1] is None else 3  # scores and values, and perhaps relative positions
        self._work["operations"] += 2 * products * frames**2 * width
