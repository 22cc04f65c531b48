"""The device and the threads of a family that runs on torch."""

import contextlib
import platform
import threading
from pathlib import Path

import torch

from kitten_speech.errors import LoadError
from kitten_speech.options import Options


def use_threads(count: int | None) -> None:
    """For the calling thread alone, so that another model in this process keeps its own count."""
    if count:
        for_new_threads = torch.get_num_threads()
        torch.set_num_threads(count)
        restoring = threading.Thread(target=torch.set_num_threads, args=(for_new_threads,))
        restoring.start()
        restoring.join()


def resolve_device(options: Options) -> str:
    """What `device` comes to."""
    if options.device == "cpu":
        return "cpu"
    if torch.cuda.is_available():
        return "cuda"
    if options.device == "cuda":
        raise LoadError("device is cuda, but torch finds no GPU. Check the driver, or use device cpu.")
    return "cpu"


def processor_name(device: str) -> str:
    if device == "cuda":
        return str(torch.cuda.get_device_name())
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
        if "model name" in facts:
            return f"{facts['model name']} (family {facts.get('cpu family')}, model {facts.get('model')})"
        return f"{platform.machine()} (part {facts.get('CPU part')})"
    return platform.machine()
