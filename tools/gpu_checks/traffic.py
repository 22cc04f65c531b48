"""Counts a step's launches, and the bytes that they read, in Triton's interpreter and at the published shapes.

The bytes are those of a model of one layer. All but the sampler's and the head's count once for each published layer.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from triton.runtime.interpreter import InterpretedFunction, InterpreterBuilder

from gpu_checks import interpreter
from gpu_checks.example_step import ExampleStep
from gpu_checks.findings import Findings, Setup
from gpu_checks.random_lm import random_model
from kitten_speech.verify.kitten2.standin.lm import SHAPES, Shape

POSITIONS = 400
MAX_LAUNCHES_PER_LAYER = 8
MAX_BYTES = 500_000_000
ONCE_A_STEP = ("_sample", "_score")
SECTOR_BYTES = 32  # the least that a GPU reads from memory


class Launch(NamedTuple):
    name: str
    bytes: int  # a sector counts once, however many of the launch's programs read it: they share a cache


def check(setup: Setup, findings: Findings) -> None:
    shape = SHAPES[setup.size]
    interpreter.skip_needless_work()
    interpreter.use_large_blocks(shape)
    one_layer = watch(replace(shape, layers=1), run_kernels=True)
    per_layer = len(watch(replace(shape, layers=2), run_kernels=False)) - len(one_layer)
    step_bytes = sum(launch.bytes for launch in one_layer if launch.name in ONCE_A_STEP)
    layer_bytes = sum(launch.bytes for launch in one_layer if launch.name not in ONCE_A_STEP)
    total_bytes = step_bytes + shape.layers * layer_bytes
    findings.note("launches_per_layer", per_layer)
    findings.note("launches_outside_the_layers", len(one_layer) - per_layer)
    findings.note("bytes_read", total_bytes)
    findings.expect(0 < per_layer <= MAX_LAUNCHES_PER_LAYER, f"a layer is at most {MAX_LAUNCHES_PER_LAYER} launches")
    findings.expect(0 < total_bytes <= MAX_BYTES, f"a step at position {POSITIONS} reads at most {MAX_BYTES} bytes")


@torch.no_grad()
def watch(shape: Shape, *, run_kernels: bool) -> list[Launch]:
    step = ExampleStep(random_model(shape, "cpu"), POSITIONS)
    launches: list[Launch] = []
    with _watching_triton(launches, run_kernels), _WatchingTorch(launches):
        step()
    return launches


@contextmanager
def _watching_triton(launches: list[Launch], run_kernels: bool) -> Iterator[None]:
    launch, load = InterpretedFunction.run, InterpreterBuilder.create_masked_load
    sectors: list[Any] = []

    def watched_load(builder: Any, pointers: Any, mask: Any, *arguments: Any) -> Any:
        read = pointers.data[mask.data.astype(bool)] // SECTOR_BYTES
        sectors.append(read[np.diff(read, prepend=np.uint64(0)) != 0])  # neighbours mostly share one
        return load(builder, pointers, mask, *arguments)

    def watched_launch(function: Any, *arguments: Any, **keywords: Any) -> None:
        sectors[:] = [np.empty(0, np.uint64)]
        if run_kernels:
            with _disable_current_modes():  # the interpreter's own use of torch is no launch
                launch(function, *arguments, **keywords)
        launches.append(Launch(function.__name__, SECTOR_BYTES * len(np.unique(np.concatenate(sectors)))))

    InterpretedFunction.run, InterpreterBuilder.create_masked_load = watched_launch, watched_load
    try:
        yield
    finally:
        InterpretedFunction.run, InterpreterBuilder.create_masked_load = launch, load


class _WatchingTorch(TorchDispatchMode):
    def __init__(self, launches: list[Launch]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._launches = launches

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view and "empty" not in operation.name():
            read = [result] if operation is torch.ops.aten.index_select.default else args
            read_bytes = sum(each.nbytes for each in read if isinstance(each, torch.Tensor))
            self._launches.append(Launch(operation.name(), read_bytes))
        return result
