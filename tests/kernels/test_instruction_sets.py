"""The kernel on its own, on this CPU and on those that qemu can be."""

import os
import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import PROJECT, program

from kitten_speech.kernels import native

pytestmark = pytest.mark.slow

SOURCE = PROJECT / "src/kitten_speech/kernels/csrc"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the compilers of an x86 machine")


def compiler_flags():
    flags = re.findall(r'"(-[^"]+)"', (PROJECT / "setup.py").read_text())
    assert "-ffp-contract=off" in flags
    return flags


def build_driver(compiler, folder):
    command = [compiler, *compiler_flags(), f"-I{SOURCE}"]
    sources = [Path(__file__).with_name("kernel_driver.c"), *SOURCE.glob("*.c")]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda source: subprocess.run([*command, "-c", source], cwd=folder, check=True), sources))
    subprocess.run([compiler, "-static", *folder.glob("*.o"), "-lm", "-pthread", "-o", folder / "driver"], check=True)
    return folder / "driver"


def hashes(*command):
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [tuple(line.split()) for line in output.splitlines()]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return build_driver("cc", tmp_path_factory.mktemp("own"))


@pytest.fixture(scope="module")
def arm_driver(tmp_path_factory):
    return build_driver(program("aarch64-linux-gnu-gcc"), tmp_path_factory.mktemp("arm"))


@pytest.fixture(scope="module")
def expected(driver):
    return dict(hashes(driver))["portable"]


def test_every_instruction_set_of_this_cpu_gives_the_same_bits(driver, expected):
    assert hashes(driver) == [(name, expected) for name in native.instruction_sets()]


@on_x86
@pytest.mark.parametrize(("cpu", "names"), [("Haswell", ["avx2", "sse4"]), ("Nehalem", ["sse4"]), ("Conroe", [])])
def test_so_do_older_x86_cpus(driver, expected, cpu, names):
    assert hashes(program("qemu-x86_64"), "-cpu", cpu, driver) == [(name, expected) for name in [*names, "portable"]]


@on_x86
@pytest.mark.parametrize(("cpu", "names"), [("max", ["i8mm", "neon"]), ("cortex-a53", ["neon"])])
def test_so_do_arm_cpus(arm_driver, expected, cpu, names):
    found = hashes(program("qemu-aarch64"), "-cpu", cpu, arm_driver)
    assert found == [(name, expected) for name in [*names, "portable"]]


def test_it_compiles_and_links_for_macos_on_arm(tmp_path):
    command = [sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-macos", "-shared", *compiler_flags(), "-w"]
    environment = os.environ | {"ZIG_GLOBAL_CACHE_DIR": str(tmp_path), "ZIG_LOCAL_CACHE_DIR": str(tmp_path)}
    subprocess.run([*command, *SOURCE.glob("*.c"), "-o", "kernel.dylib"], cwd=tmp_path, env=environment, check=True)
    library = (tmp_path / "kernel.dylib").read_bytes()
    assert library.startswith(bytes.fromhex("cffaedfe0c000001"))  # Mach-O, for 64-bit Arm
    assert b"_isa_neon" in library and b"_ks_convolve" in library
