import platform
import re
import subprocess
from pathlib import Path

import pytest
from support import PROJECT, program

from kitten_speech.engines.kitten2 import native

SOURCE = PROJECT / "src/kitten_speech/engines/kitten2/csrc"


def driver_hashes(compiler, folder, *runner):
    flags = (
        re.search(r"extra_compile_args=\[(.*)\]", (PROJECT / "setup.py").read_text())[1].replace('"', "").split(", ")
    )
    sources = [Path(__file__).with_name("kernel_driver.c"), *SOURCE.glob("*.c")]
    subprocess.run([compiler, *flags, "-static", f"-I{SOURCE}", *sources, "-lm", "-o", folder / compiler], check=True)
    output = subprocess.run([*runner, folder / compiler], check=True, capture_output=True, text=True).stdout
    return dict(line.split() for line in output.splitlines())


@pytest.mark.slow
def test_neon_gives_the_same_bits_as_every_other_instruction_set(tmp_path):
    hashes = driver_hashes("cc", tmp_path)
    assert list(hashes) == list(native.instruction_sets())
    assert len(set(hashes.values())) == 1
    if platform.machine() == "aarch64":
        return
    program("aarch64-linux-gnu-gcc")
    arm = driver_hashes("aarch64-linux-gnu-gcc", tmp_path, program("qemu-aarch64"), "-cpu", "max")
    assert arm == dict.fromkeys(["neon", "portable"], hashes["portable"])
