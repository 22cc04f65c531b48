"""The environment in which `--ray local` starts Ray, so that nothing leaves this machine."""

import os
import secrets
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

USER_HOME = "KITTEN_SPEECH_USER_HOME"


@contextmanager
def private_environment() -> Iterator[None]:
    """Set the variables that Ray's processes inherit. Enter it before importing Ray, which reads some at import.

    Ray's head asks cloud metadata addresses which provider it runs on, even with usage statistics off, unless
    ~/ray_bootstrap_config.yaml exists. It therefore gets a temporary home folder that holds this file.
    """
    with tempfile.TemporaryDirectory(prefix="kitten-speech-ray-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        variables = {
            "HOME": home,
            USER_HOME: str(Path.home()),
            "PYTHONUSERBASE": site.getuserbase(),  # `pip install --user` puts packages under the real home
            "RAY_AUTH_TOKEN": secrets.token_hex(32),  # or Ray would make one, and announce where it keeps it
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this keeps the node's address on loopback
        }
        previous = {name: os.environ[name] for name in variables if name in os.environ}
        os.environ.update(variables)
        try:
            yield
        finally:
            for name in variables:
                os.environ.pop(name, None)
            os.environ.update(previous)


def restore_user_home() -> None:
    """Give a process the user's real home again, where the weights, the disk cache and the hub's token are."""
    if USER_HOME in os.environ:
        os.environ["HOME"] = os.environ[USER_HOME]
