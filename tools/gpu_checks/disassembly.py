"""Reads a compiled kernel's instructions, each with the line of Python that it came from."""

import importlib.metadata
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

PACKAGE = "nvidia-cuda-nvdisasm"  # the disassembler that comes with Triton cannot read sm_121
_SOURCE = re.compile(r'\s*//## File "(?P<file>[^"]+)", line (?P<line>\d+)')
_LABEL = re.compile(r"(?P<label>\S+):$")
_INSTRUCTION = re.compile(r"\s*/\*[0-9a-f]+\*/\s+(?:@!?\w+\s+)?(?P<opcode>[A-Z][\w.]*)\s*(?P<operands>.*?)\s*;")


class Instruction(NamedTuple):
    opcode: str  # with its modifiers, as in FADD.FTZ
    operands: list[str]
    file: str
    line: int
    labels: list[str]  # by which a branch can reach it


def disassemble(cubin: bytes) -> list[Instruction]:
    """Return the kernel's own instructions, without the routines that ptxas appends for rare divisions and roots."""
    instructions = []
    source = ("", 0)
    labels = []
    for text in _listing(cubin).splitlines():
        if found := _SOURCE.match(text):
            source = (found["file"], int(found["line"]))
        elif found := _LABEL.match(text):
            if found["label"].startswith("$__internal"):
                break
            labels.append(found["label"])
        elif (found := _INSTRUCTION.match(text)) and found["opcode"] != "NOP":
            instructions.append(Instruction(found["opcode"], found["operands"].split(", "), *source, labels))
            labels = []
    return instructions


def longest_loop(instructions: list[Instruction]) -> int:
    """Count the instructions from a backward branch's target to that branch. Without a loop there are 0."""
    places: dict[str, int] = {}
    longest = 0
    for place, instruction in enumerate(instructions):
        target = instruction.operands[-1].strip("`()")
        if instruction.opcode.startswith("BRA") and target in places:
            longest = max(longest, place - places[target] + 1)
        places |= dict.fromkeys(instruction.labels, place)
    return longest


def _listing(cubin: bytes) -> str:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        command = [_disassembler(), "--print-code", "--print-line-info", "--no-dataflow", file.name]
        done = subprocess.run(command, capture_output=True, text=True)  # it warns of the older targets' file format
    if done.returncode:
        raise RuntimeError(f"nvdisasm failed: {done.stderr}")
    return done.stdout


def _disassembler() -> str:
    try:
        files = importlib.metadata.files(PACKAGE) or []
    except importlib.metadata.PackageNotFoundError:
        raise RuntimeError(f"it needs the package {PACKAGE}. Run setup.sh, or pip install {PACKAGE}") from None
    return str(next(file.locate() for file in files if file.name == "nvdisasm"))
