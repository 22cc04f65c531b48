"""Watches each load and store in Triton's interpreter, for what would be a fault or a race on a GPU.

A launch's programs run in any order there. So none may read or write a byte that another of them writes. The
threads inside a program are the compiler's business, and are not checked.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor
from triton.runtime.interpreter import InterpretedFunction, InterpreterBuilder, TensorHandle

from gpu_checks import interpreter
from gpu_checks.findings import Findings, Setup
from gpu_checks.random_lm import IDS, random_model
from kitten_speech.models.kitten2.cuda.forward import Model, forward, score
from kitten_speech.models.kitten2.cuda.kernels import sample
from kitten_speech.models.kitten2.cuda.kernels.attention import STEP_SPLITS, Places, attend
from kitten_speech.models.kitten2.cuda.kernels.quantize import Quantized
from kitten_speech.models.kitten2.cuda.pages import PAGE_POSITIONS, PagedCache, new_pages
from kitten_speech.models.kitten2.cuda.step import State, Step
from kitten_speech.models.kitten2.cuda.weights import matrix_shape
from kitten_speech.models.kitten2.lm import load_check
from kitten_speech.verify.kitten2.standin.lm import Shape

CPU = torch.device("cpu")
SHAPE = Shape(hidden=384, mlp=256, layers=2, heads=4, kv_heads=2)  # every launch has several programs
HEAD_ROWS = 101  # which leave the last block part empty
VOICE_POSITIONS = PAGE_POSITIONS + 50  # one page that is shared, and one that each sequence copies
PROMPT_TOKENS = 17  # they cross into a new page, and into a second block of the linear layers
LONG_POSITION = (STEP_SPLITS + 1) * PAGE_POSITIONS - 1  # the last of its page, where one split has two pages
OUT_OF_BOUNDS, TWO_WRITERS, READ_OF_WRITTEN = "out of bounds", "written by two", "read while another writes"
NOBODY = -1


class Access(NamedTuple):
    program: int
    is_store: bool
    offsets: np.ndarray  # of each value's first byte, in its tensor
    size: int  # of a value

    def byte_offsets(self) -> np.ndarray:
        return np.ravel(self.offsets[:, None] + np.arange(self.size))


class Watcher:
    """Collects faults, as pairs of a kernel's name and a kind. A launch may touch its arguments and `caches`."""

    def __init__(self, caches: list[PagedCache]) -> None:
        self.faults: set[tuple[str, str]] = set()
        self.counts: Counter[str] = Counter()  # of the values that each kernel has loaded and stored
        self._caches = caches
        self._kernel = ""
        self._accesses: dict[range, list[Access]] = {}  # for the addresses of each tensor

    def begin(self, kernel: str, arguments: list[Any]) -> None:
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        tensors += [page for cache in self._caches for page in cache.pages]
        self._kernel = kernel
        self._accesses = {range(each.data_ptr(), each.data_ptr() + each.nbytes): [] for each in tensors}

    def admit(self, builder: Any, pointers: Any, mask: Any, *, is_store: bool) -> Any:
        """Record an access, and return the mask to make it with. One that leaves its tensor is not made."""
        addresses = pointers.data[mask.data.astype(bool)].astype(np.int64)
        if not addresses.size:
            return mask
        size = pointers.get_element_ty().primitive_bitwidth // 8
        first, last = int(addresses.min()), int(addresses.max()) + size - 1
        self.counts[self._kernel] += addresses.size
        for tensor, accesses in self._accesses.items():
            if first in tensor and last in tensor:
                program = int(np.ravel_multi_index(builder.grid_idx, builder.grid_dim))
                accesses.append(Access(program, is_store, addresses - tensor.start, size))
                return mask
        self.faults.add((self._kernel, OUT_OF_BOUNDS))
        return TensorHandle(np.zeros_like(mask.data), mask.dtype)

    def end(self) -> None:
        for tensor, accesses in self._accesses.items():
            if not any(access.is_store for access in accesses):
                continue
            writers = np.full(len(tensor), NOBODY)
            for access in sorted(accesses, key=lambda access: not access.is_store):  # the stores first
                touched = access.byte_offsets()
                if ((writers[touched] != NOBODY) & (writers[touched] != access.program)).any():
                    self.faults.add((self._kernel, TWO_WRITERS if access.is_store else READ_OF_WRITTEN))
                if access.is_store:
                    writers[touched] = access.program


@contextmanager
def watching(caches: list[PagedCache]) -> Iterator[Watcher]:
    watcher = Watcher(caches)
    launch = InterpretedFunction.run
    load, store = InterpreterBuilder.create_masked_load, InterpreterBuilder.create_masked_store

    def watched_launch(function: Any, *arguments: Any, **keywords: Any) -> None:
        watcher.begin(function.__name__, [*arguments, *keywords.values()])
        launch(function, *arguments, **keywords)
        watcher.end()

    def watched_load(builder: Any, pointers: Any, mask: Any, *rest: Any) -> Any:
        return load(builder, pointers, watcher.admit(builder, pointers, mask, is_store=False), *rest)

    def watched_store(builder: Any, pointers: Any, values: Any, mask: Any, *rest: Any) -> Any:
        return store(builder, pointers, values, watcher.admit(builder, pointers, mask, is_store=True), *rest)

    with (
        patch.object(InterpretedFunction, "run", watched_launch),
        patch.multiple(InterpreterBuilder, create_masked_load=watched_load, create_masked_store=watched_store),
    ):
        yield watcher


@torch.inference_mode()
def check(setup: Setup, findings: Findings) -> None:
    interpreter.skip_needless_work()
    model = random_model(SHAPE, "cpu")
    del model.layers[0]  # the interpreter is slow, and it is the last layer that could overrun a page
    check_prompt_and_step(model, findings)
    check_planted_faults(model, findings)


def check_prompt_and_step(model: Model, findings: Findings) -> None:
    voice = new_pages(model.config, VOICE_POSITIONS, CPU).zero_()
    caches = [PagedCache(voice, VOICE_POSITIONS) for _ in range(2)]
    caches += [_zeroed_cache(model, position) for position in (0, PAGE_POSITIONS, LONG_POSITION)]
    prompt = torch.arange(VOICE_POSITIONS, VOICE_POSITIONS + PROMPT_TOKENS)
    caches[0].reserve(VOICE_POSITIONS + PROMPT_TOKENS + 1)
    with watching(caches) as watcher:
        forward(model, torch.randn(PROMPT_TOKENS, SHAPE.hidden), prompt, caches[0].table)
        _step(model, caches, [VOICE_POSITIONS + PROMPT_TOKENS, VOICE_POSITIONS, 0, PAGE_POSITIONS, LONG_POSITION])
    findings.note("values_loaded_and_stored", dict(watcher.counts))
    claim = "in a prompt and a step, no access is out of bounds and no two programs conflict"
    found = "".join(f". In {kernel}: {kind}" for kernel, kind in sorted(watcher.faults))
    findings.expect(bool(watcher.counts) and not watcher.faults, claim + found)


def check_planted_faults(model: Model, findings: Findings) -> None:
    cache = _zeroed_cache(model, 1)
    with watching([cache]) as watcher:
        _attend(model, cache, [1, 1])
    findings.expect(("_attend", TWO_WRITERS) in watcher.faults, "two sequences that write one slot are found")

    with watching([cache]) as watcher:
        _attend(model, cache, [1, 0])
    findings.expect(("_attend", READ_OF_WRITTEN) in watcher.faults, "one that reads what another writes is found")

    with watching([]) as watcher:
        score(model, torch.randn(1, SHAPE.hidden), _head(model), torch.empty(1, HEAD_ROWS - 1))
    findings.expect(("_score", OUT_OF_BOUNDS) in watcher.faults, "a store one past the end of a tensor is found")


def _zeroed_cache(model: Model, position: int) -> PagedCache:
    return PagedCache(new_pages(model.config, position + 1, CPU).zero_())


def _head(model: Model) -> Tensor:
    return model.embedding_rows(list(range(HEAD_ROWS)))


def _attend(model: Model, cache: PagedCache, positions: list[int]) -> None:
    """A step's attention, for sequences that wrongly share their pages."""
    [layer] = model.layers
    count = len(positions)
    qkv = torch.randn(count, matrix_shape(layer.qkv)[0])
    at = torch.tensor(positions)
    places = Places(at, *model.rotation(at), cache.table.repeat(count, 1))
    attend(qkv, layer, places, model.config, Quantized.empty(count, matrix_shape(layer.out)[1], CPU))


def _step(model: Model, caches: list[PagedCache], positions: list[int]) -> None:
    samplers = sample.Samplers.start(IDS, load_check.SETTINGS, [], CPU)
    samplers = samplers._replace(last_seen=samplers.last_seen[:, :HEAD_ROWS])
    states = [
        State(torch.randn(1, HEAD_ROWS), torch.tensor([position]), cache.table, samplers)
        for cache, position in zip(caches, positions, strict=True)
    ]
    Step(model, _head(model), sample.audio_rows(IDS, CPU)[:HEAD_ROWS], states)()
