"""Builds the CPU kernel. Everything else is in pyproject.toml."""

from pathlib import Path

from setuptools import Extension, setup

SOURCE = Path("src/kitten_speech/kernels/csrc")
# No contraction: a fused multiply-add rounds differently, and only some instruction sets have one.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv", "-Wno-psabi"]
# On Arm, GCC's early scheduling spills the ternary loop's registers. It is off on x86, and clang ignores the flag.
FLAGS += ["-fno-schedule-insns"]

setup(
    ext_modules=[
        Extension(
            "kitten_speech.kernels._kernel",
            sources=sorted(str(path) for path in SOURCE.glob("*.c")),
            depends=sorted(str(path) for path in SOURCE.glob("*.h")),
            extra_compile_args=FLAGS,
            libraries=["m", "pthread"],
            py_limited_api=True,  # loaded with ctypes: one build serves every Python, and needs no Python.h
            optional=True,  # without a compiler, only the fast CPU decodes are lost
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
