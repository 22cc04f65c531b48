"""The state of torch that the output's bits depend on."""

import torch

from kitten_speech.errors import LoadError
from kitten_speech.options import Options


def prepare_torch(options: Options) -> str:
    """Set the threads and return the device."""
    if torch.are_deterministic_algorithms_enabled() or torch.backends.cudnn.deterministic:
        raise LoadError("torch is in deterministic mode, which changes the vocoder's output. Switch it off.")
    if torch.backends.cudnn.benchmark:
        raise LoadError("torch is in cuDNN benchmark mode, so a seed would not repeat. Switch it off.")
    if options.threads:
        torch.set_num_threads(options.threads)
    if options.device == "cpu" or options.lm_decode == "ternary":
        return "cpu"
    if torch.cuda.is_available():
        return "cuda"
    if options.lm_decode == "graphs":
        raise LoadError("lm_decode graphs runs on CUDA only, and torch finds no GPU. Use ternary or eager.")
    if options.device == "cuda":
        raise LoadError("device is cuda, but torch finds no GPU. Check the driver, or use device cpu.")
    return "cpu"
