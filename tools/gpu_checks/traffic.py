"""Counts a step's launches, and the bytes that they read, in Triton's interpreter and at the published shapes.

It runs a model of one layer and one of two. The difference is a layer's share.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from triton.runtime.interpreter import InterpretedFunction, InterpreterBuilder

from gpu_checks import interpreter
from gpu_checks.example_step import ExampleStep
from gpu_checks.findings import Findings, Setup
from gpu_checks.random_lm import random_model
from kitten_speech.engines.kitten2.standin.lm import SHAPES, Shape

POSITIONS = 400
MAX_LAUNCHES_PER_LAYER = 8
MAX_BYTES = 500_000_000
SECTOR_BYTES = 32  # the least that a GPU reads from memory


@dataclass
class Traffic:
    launches: int = 0
    bytes: int = 0  # a sector counts once in each launch that reads it: the launch's programs share a cache


def check(setup: Setup, findings: Findings) -> None:
    shape = SHAPES[setup.size]
    interpreter.prepare_once_a_launch()
    interpreter.use_large_blocks(shape)
    one, two = (measure(replace(shape, layers=layers)) for layers in (1, 2))
    per_layer = two.launches - one.launches
    total_bytes = one.bytes + (shape.layers - 1) * (two.bytes - one.bytes)
    findings.note("launches_per_layer", per_layer)
    findings.note("launches_outside_the_layers", one.launches - per_layer)
    findings.note("bytes_read", total_bytes)
    findings.expect(0 < per_layer <= MAX_LAUNCHES_PER_LAYER, f"a layer is at most {MAX_LAUNCHES_PER_LAYER} launches")
    findings.expect(0 < total_bytes <= MAX_BYTES, f"a step at position {POSITIONS} reads at most {MAX_BYTES} bytes")


@torch.no_grad()
def measure(shape: Shape) -> Traffic:
    step, traffic = ExampleStep(random_model(shape, "cpu"), POSITIONS), Traffic()
    with _watching_triton(traffic), _WatchingTorch(traffic):
        step()
    return traffic


@contextmanager
def _watching_triton(traffic: Traffic) -> Iterator[None]:
    launch, load = InterpretedFunction.run, InterpreterBuilder.create_masked_load
    sectors: list[Any] = []

    def watched_load(builder: Any, pointers: Any, mask: Any, *arguments: Any) -> Any:
        read = pointers.data[mask.data.astype(bool)] // SECTOR_BYTES
        sectors.append(read[np.diff(read, prepend=np.uint64(0)) != 0])  # neighbours mostly share one
        return load(builder, pointers, mask, *arguments)

    def watched_launch(function: Any, *arguments: Any, **keywords: Any) -> None:
        sectors.clear()
        with _disable_current_modes():  # the interpreter's own use of torch is no launch
            launch(function, *arguments, **keywords)
        traffic.launches += 1
        traffic.bytes += SECTOR_BYTES * len(np.unique(np.concatenate(sectors)))

    InterpretedFunction.run, InterpreterBuilder.create_masked_load = watched_launch, watched_load
    try:
        yield
    finally:
        InterpretedFunction.run, InterpreterBuilder.create_masked_load = launch, load


class _WatchingTorch(TorchDispatchMode):
    def __init__(self, traffic: Traffic) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._traffic = traffic

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view and "empty" not in operation.name():
            read = [result] if operation is torch.ops.aten.index_select.default else args
            self._traffic.launches += 1
            self._traffic.bytes += sum(each.nbytes for each in read if isinstance(each, torch.Tensor))
        return result
