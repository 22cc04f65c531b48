"""Whether this machine has a GPU, and whether it still works, without importing torch: the server must not."""

import functools
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from kitten_speech.errors import DeviceLost
from kitten_speech.options import Options
from kitten_speech.packages import installed_version

DRIVER_NODES = ("/dev/nvidiactl", "/dev/dxg")
FAULTS = ("illegal memory access", "device-side assert", "unspecified launch failure")  # CUDA's 700, 710 and 719


@functools.cache
def has_gpu() -> bool:
    """Asks torch in a process of its own, and only where there is a driver."""
    if not any(Path(node).exists() for node in DRIVER_NODES) or installed_version("torch") is None:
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


def device_lost(error: BaseException) -> DeviceLost | None:
    """What to report if `error` has left this process's CUDA context dead. Call it on the thread that uses the GPU."""
    fault = error if _is_fault(error) else _lasting_error()
    if fault is None:
        return None
    reason = str(fault).strip().partition("\n")[0].rstrip(".")
    lost = DeviceLost(f"the GPU has faulted ({reason}), and only a new process can use it again.")
    lost.__cause__ = error
    return lost


def _is_fault(error: BaseException) -> bool:
    text = str(error)
    return isinstance(error, RuntimeError) and "CUDA" in text and any(fault in text for fault in FAULTS)


def _lasting_error() -> RuntimeError | None:
    """A library may report a fault in words of its own. But after one, every later call fails too."""
    torch = sys.modules.get("torch")
    try:
        if torch is not None and torch.cuda.is_initialized():
            torch.cuda.current_stream().synchronize()
    except RuntimeError as error:
        return error
    return None
