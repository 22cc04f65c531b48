"""Compiles every kernel that a prompt and a step launch, for GPUs that are not here, and looks for register spills."""

import re
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from gpu_checks.example_step import ExampleStep
from gpu_checks.findings import Findings, Setup
from gpu_checks.random_lm import random_model
from kitten_speech.models.kitten2.cuda.forward import Model, forward
from kitten_speech.verify.kitten2.standin.lm import SHAPES

ARCHITECTURES = (121, 90, 89, 80)  # a GB10, an H100, an RTX 4090 and an A100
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
    model = random_model(replace(SHAPES[setup.size], layers=2), "cpu")
    for architecture in ARCHITECTURES:
        kernels = compile_kernels(model, architecture)
        usages = [(kernel.name, *_resources(kernel.asm["cubin"])) for kernel in kernels]
        spilling = [name for name, _, spilled_bytes in usages if spilled_bytes]
        claim = f"{len(kernels)} kernels compile for sm_{architecture}, and spills are in: {spilling or 'none'}"
        findings.expect(bool(kernels) and not spilling, claim)
        findings.note(f"most_registers_sm_{architecture}", max(registers for _, registers, _ in usages))


def compile_kernels(model: Model, architecture: int) -> list[Any]:
    """The launches are the product's own, so they have its arguments and options."""
    kernels = {}
    launch = JITFunction.run

    def compile_only(function: Any, *arguments: Any, warmup: bool, **keywords: Any) -> None:
        kernel = launch(function, *arguments, warmup=True, **keywords)
        kernels[kernel.hash] = kernel

    triton.runtime.driver.set_active(AbsentDriver(architecture))
    JITFunction.run = compile_only
    try:
        step = ExampleStep(model, position=64)
        step()
        for length in PROMPT_LENGTHS:
            forward(model, torch.zeros(length, len(model.final_gain)), torch.arange(length), step.cache.table)
    finally:
        JITFunction.run = launch
    return list(kernels.values())


def _resources(cubin: bytes) -> tuple[int, int]:
    """The registers of each thread, and the bytes of local memory that it has spilled to."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(cubin)
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", path], text=True)
    counts = {name: int(count) for name, count in re.findall(r"(REG|STACK|LOCAL):(\d+)", usage)}
    return counts["REG"], counts["STACK"] + counts["LOCAL"]
