"""Which GPU this machine has, and whether it still works, without importing torch: the server must not."""

import functools
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from kitten_speech.core.options import Options
from kitten_speech.errors import DeviceLost, LoadError
from kitten_speech.system.cores import cpu_name
from kitten_speech.system.packages import installed_version

DRIVER_NODES = ("/dev/nvidiactl", "/dev/dxg")
FAULTS = ("illegal memory access", "device-side assert", "unspecified launch failure")  # CUDA's 700, 710 and 719


def has_driver() -> bool:
    return any(Path(node).exists() for node in DRIVER_NODES)


def has_gpu() -> bool:
    return _gpu_name() is not None


def processor_name(device: str) -> str:
    """Name the kind of CPU or GPU that `device` stands for here."""
    if device == "cpu":
        return cpu_name()
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_available():
        return str(torch.cuda.get_device_name())
    return _gpu_name() or "no GPU"


@functools.cache
def _gpu_name() -> str | None:
    """Ask torch in a process of its own, and only where there is a driver."""
    if not has_driver() or installed_version("torch") is None:
        return None
    question = "import torch; print(torch.cuda.get_device_name() if torch.cuda.is_available() else '')"
    return subprocess.run([sys.executable, "-c", question], stdout=subprocess.PIPE, text=True).stdout.strip() or None


def choose_device(options: Options, gpu_present: Callable[[], bool]) -> str:
    """Return "cpu" or "cuda". `gpu_present` is asked only if the options can run on either kind."""
    if options.device != "auto":
        return options.device
    if len(options.devices) == 1:
        return options.devices[0]
    return "cuda" if gpu_present() else "cpu"


def gpu_bytes() -> int:
    """Return the GPU memory that torch has reserved in this process."""
    torch = sys.modules.get("torch")
    return int(torch.cuda.memory_reserved()) if torch is not None and torch.cuda.is_initialized() else 0


def device_lost(error: BaseException) -> DeviceLost | None:
    """Return what to report if `error` has left this process's CUDA context dead.

    Call it on the thread that uses the GPU.
    """
    fault = error if _is_fault(error) else _lasting_error()
    if fault is None:
        return None
    reason = str(fault).strip().partition("\n")[0].rstrip(".")
    lost = DeviceLost(f"the GPU has faulted ({reason}), and only a new process can use it again.")
    lost.__cause__ = error
    lost.option = error.option if isinstance(error, LoadError) else None
    return lost


def _is_fault(error: BaseException) -> bool:
    text = str(error)
    return isinstance(error, RuntimeError) and "CUDA" in text and any(fault in text for fault in FAULTS)


def _lasting_error() -> RuntimeError | None:
    """Return the error that every call gets after a fault, which a library may have reported in its own words."""
    torch = sys.modules.get("torch")
    try:
        if torch is not None and torch.cuda.is_initialized():
            torch.cuda.current_stream().synchronize()
    except RuntimeError as error:
        return error
    return None
