"""The device and the threads of a family that runs on torch."""

import threading

import torch

from kitten_speech.core.options import Options
from kitten_speech.errors import LoadError


def use_threads(count: int | None) -> None:
    """Set torch's threads for the calling thread alone, so that another model in this process keeps its own count."""
    if count:
        for_new_threads = torch.get_num_threads()
        torch.set_num_threads(count)
        restoring = threading.Thread(target=torch.set_num_threads, args=(for_new_threads,))
        restoring.start()
        restoring.join()


def resolve_device(options: Options) -> str:
    """Return "cpu" or "cuda" for the option `device`."""
    if options.device == "cpu":
        return "cpu"
    if torch.cuda.is_available():
        return "cuda"
    if options.device == "cuda":
        raise LoadError("device is cuda, but torch finds no GPU. Check the driver, or use device cpu.")
    return "cpu"
