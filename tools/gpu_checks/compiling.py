"""Compiles every kernel that a prompt and a step launch, for GPUs that are not here, and sees that each one fits."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from gpu_checks.example_step import ExampleStep
from gpu_checks.findings import Findings, Setup
from gpu_checks.random_lm import random_model
from kitten_speech.models.kitten2.cuda.forward import Model, forward
from kitten_speech.models.kitten2.cuda.kernels.quantize import Quantized, quantize
from kitten_speech.verify.kitten2.standin.lm import SHAPES

ARCHITECTURES = (121, 90, 89, 80)  # a GB10, an H100, an RTX 4090 and an A100
MAX_SHARED_BYTES = 99 * 1024  # for a program on sm_121 and sm_89. The others allow more
PROMPT_LENGTHS = (1, 16, 33)  # Triton would compile anew for a count of 1, and for a multiple of 16


@dataclass
class AbsentDriver:
    """All that Triton asks a driver before it compiles. It keeps each device's kernels apart."""

    architecture: int

    def get_current_device(self) -> int:
        return self.architecture

    def get_current_stream(self, device: int) -> None:
        pass

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.architecture, 32)


@torch.inference_mode()
def check(setup: Setup, findings: Findings) -> None:
    model = example_model(setup)
    for architecture in ARCHITECTURES:
        kernels = compile_kernels(model, architecture)
        registers: dict[str, int] = {}
        too_large = []
        for kernel in kernels:
            count, spilled_bytes = _resources(kernel.asm["cubin"])
            registers[kernel.name] = max(count, registers.get(kernel.name, 0))
            if spilled_bytes or kernel.metadata.shared > MAX_SHARED_BYTES:
                too_large.append(kernel.name)
        claim = f"{len(kernels)} kernels compile for sm_{architecture}, without spills or too much shared memory"
        findings.expect(bool(kernels) and not too_large, claim + "".join(f". Not {name}" for name in too_large))
        findings.note(f"registers_sm_{architecture}", registers)


def example_model(setup: Setup) -> Model:
    return random_model(replace(SHAPES[setup.size], layers=2), "cpu")


def compile_kernels(model: Model, architecture: int) -> list[Any]:
    """The launches are the product's own, so they have its arguments and options."""
    width = len(model.final_gain)
    with compiling_for(architecture) as kernels:
        step = ExampleStep(model, position=64)
        step()
        for length in PROMPT_LENGTHS:
            forward(model, torch.zeros(length, width), torch.arange(length), step.cache.table)
        # The section `kernels` compares this form, which has no norm, with the C kernel.
        quantize(torch.zeros(1, width), None, 0, Quantized.empty(1, width, model.ops.device))
    return list(kernels.values())


@contextmanager
def compiling_for(architecture: int) -> Iterator[dict[str, Any]]:
    """In this block a launch only compiles. Yields the kernels by their hashes."""
    kernels = {}
    launch = JITFunction.run

    def compile_only(function: Any, *arguments: Any, warmup: bool, **keywords: Any) -> None:
        kernel = launch(function, *arguments, warmup=True, **keywords)
        kernels[kernel.hash] = kernel

    triton.runtime.driver.set_active(AbsentDriver(architecture))
    with patch.object(JITFunction, "run", compile_only):
        yield kernels


def _resources(cubin: bytes) -> tuple[int, int]:
    """The registers of each thread, and the bytes of local memory that it has spilled to."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(cubin)
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", path], text=True)
    counts = {name: int(count) for name, count in re.findall(r"(REG|STACK|LOCAL):(\d+)", usage)}
    return counts["REG"], counts["STACK"] + counts["LOCAL"]
