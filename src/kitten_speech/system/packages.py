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


def require_package(name: str, version: str | None = None, *, needed_by: str = "this") -> None:
    """Give a `version` for makers' code, since the output's bits depend on it."""
    installed = installed_version(name)
    if installed is None:
        problem = f"{needed_by} needs {name}, which is not installed"
    elif version not in (None, installed):
        problem = f"{name} {installed} is installed, and {version} is needed"
    else:
        return
    raise MissingPackage(f"{problem}. Run: {install_command(name, version)}")


def install_command(name: str, version: str | None = None) -> str:
    setup = Path(__file__).parents[3] / "setup.sh"
    was_made_by_setup = Path(sys.prefix, ".stamp").is_file() and setup.is_file()
    if was_made_by_setup and Path(sys.prefix, ".light").is_file():
        return shlex.join([str(setup), sys.prefix])
    flags = ["--no-deps"] if name in _PIP_CANNOT_RESOLVE or installed_version(name) else []
    return shlex.join([sys.executable, "-m", "pip", "install", *flags, f"{name}=={version}" if version else name])
