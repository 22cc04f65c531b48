"""The packages that an install may lack, and the one command that adds them."""

import importlib.metadata
import runpy
import shlex
import sys
from pathlib import Path

from kitten_speech.errors import MissingPackage

_PIP_CANNOT_RESOLVE = ("moshi",)


def installed_version(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def cuda_version() -> str | None:
    """Return the version of CUDA that torch was built with, without the seconds that importing torch takes."""
    if installed_version("torch") is None:
        return None
    versions = runpy.run_path(str(importlib.metadata.distribution("torch").locate_file("torch/version.py")))
    cuda: str | None = versions["cuda"]
    return cuda


def require_package(name: str, version: str | None = None, *, extra: str = "eager", needed_by: str = "this") -> None:
    """Raise MissingPackage, with the command that adds our `extra`, unless a package is installed.

    Give a `version` for makers' code, since the output's bits depend on it.
    """
    installed = installed_version(name)
    if installed is None:
        problem = f"{needed_by} needs {name}, which is not installed"
    elif version not in (None, installed):
        problem = f"{name} {installed} is installed, and {version} is needed"
    else:
        return
    command = _pip_install("--no-deps", f"{name}=={version}") if name in _PIP_CANNOT_RESOLVE else install_command(extra)
    raise MissingPackage(f"{problem}. Run: {command}", is_absent=installed is None)


def require_whisper() -> None:
    for name in ("torch", "transformers"):
        require_package(name, extra="whisper", needed_by="Whisper")


def install_command(extra: str) -> str:
    """Return the command that adds one of the extras in pyproject.toml to this environment."""
    setup = Path(__file__).parents[3] / "setup.sh"
    if setup.is_file() and Path(sys.prefix, ".light").is_file():
        return shlex.join([str(setup), sys.prefix])
    return _pip_install(f"kitten-speech[{extra}]")  # pip reads it from the installed copy


def _pip_install(*arguments: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", *arguments])
