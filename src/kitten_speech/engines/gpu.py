"""Finds out whether this machine has a GPU, without importing torch: the server must not."""

import functools
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from kitten_speech.options import Options

DRIVER_NODES = ("/dev/nvidiactl", "/dev/dxg")


@functools.cache
def has_gpu() -> bool:
    """Asks torch in a process of its own, and only where there is a driver."""
    if not any(Path(node).exists() for node in DRIVER_NODES):
        return False
    question = "import torch; raise SystemExit(not torch.cuda.is_available())"
    return subprocess.run([sys.executable, "-c", question]).returncode == 0


def choose_device(options: Options, gpu_present: Callable[[], bool]) -> str:
    """What `device: auto` comes to. `gpu_present` is asked only if the options can run on either kind."""
    if options.device != "auto":
        return options.device
    if len(options.devices) == 1:
        return options.devices[0]
    return "cuda" if gpu_present() else "cpu"
