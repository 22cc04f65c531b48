"""Reads each kernel's machine code for each GPU, and fails on an operation that rounds unlike the C kernel's.

The interpreter cannot show this, since it is the compiler that fuses a multiplication with an addition.
"""

import linecache
import re
from pathlib import Path
from typing import Any

import torch
import triton
import triton.language as tl

from gpu_checks.compiling import ARCHITECTURES, compile_kernels, compiling_for, example_model
from gpu_checks.disassembly import Instruction, disassemble, longest_loop
from gpu_checks.findings import Findings, Setup

# These are not held to the C kernel's bits. A program of theirs has one token, so no batch changes a result either.
MAY_FUSE = ("_store", "_attend", "_merge", "_score", "_sample")
# A correctly rounded division or root is itself made of fused operations. Its line must have no other arithmetic.
_DIVISION_OR_ROOT = re.compile(r"[^-+*]*\btl\.(div|sqrt)_rn\([^-+*]*")


@torch.inference_mode()
def check(setup: Setup, findings: Findings) -> None:
    model = example_model(setup)
    for architecture in ARCHITECTURES:
        check_kernels(compile_kernels(model, architecture), architecture, findings)
        with compiling_for(architecture) as planted:
            _multiply_and_add[(1,)](torch.empty(3), enable_fp_fusion=True)
        [kernel] = planted.values()
        found = fused_lines(disassemble(kernel.asm["cubin"]))
        findings.expect(bool(found), f"a planted fused operation is found for sm_{architecture}")


def check_kernels(kernels: list[Any], architecture: int, findings: Findings) -> None:
    exact = set()
    fused = set()
    sizes: dict[str, tuple[int, int]] = {}
    for kernel in kernels:
        instructions = disassemble(kernel.asm["cubin"])
        size = (len(instructions), longest_loop(instructions))
        sizes[kernel.name] = max(size, sizes.get(kernel.name, size))  # a kernel is compiled for each shape
        if kernel.name not in MAY_FUSE:
            exact.add(kernel.name)
            fused |= {f"{kernel.name} ({line})" for line in fused_lines(instructions)}
    claim = f"for sm_{architecture}, {', '.join(sorted(exact))} fuse no multiplication with an addition"
    findings.expect(bool(exact) and not fused, claim + "".join(f". It is fused in {each}" for each in sorted(fused)))
    counts = {name: f"{total}, with a loop of {loop}" if loop else str(total) for name, (total, loop) in sizes.items()}
    findings.note(f"instructions_sm_{architecture}", counts)


def fused_lines(instructions: list[Instruction]) -> set[str]:
    """Return the lines of source at which a product is added to something before it is rounded."""
    return {
        f"{Path(each.file).name}, line {each.line}"
        for each in instructions
        if "FFMA" in each.opcode  # which has the forms FFMA2 and UFFMA too
        and not each.operands[-1].lstrip("-U").startswith("RZ")  # the register that holds zero
        and not _DIVISION_OR_ROOT.fullmatch(linecache.getline(each.file, each.line))
    }


@triton.jit
def _multiply_and_add(x: tl.tensor) -> None:
    tl.store(x, tl.load(x) * tl.load(x + 1) + tl.load(x + 2))
