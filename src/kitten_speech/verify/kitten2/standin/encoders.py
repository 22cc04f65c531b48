"""The stand-in's voice encoders. As torch makes them, their norms would do nothing and all their filters be alike."""

import torch
from torch import Tensor

ENCODERS = ("tokenizer.encoder.", "tokenizer.quantizer.", "speaker_encoder.", "sincnet.", "tdnns.", "embedding.")
UNPUBLISHED = ("filterbank.window_", "filterbank.n_")  # constants, which the published file leaves out
# These gains make attention choose, and keep the signal above the biases, so that the output depends on the clip.
GAINS = {"attn.query.weight": 3, "attn.key.weight": 3, "encoder.conv1.weight": 4, "encoder.conv2.weight": 4}
TDNN_GAIN = 2.5
BANDS_HZ = {"low_hz_": 7800, "band_hz_": 1000}  # the largest of each. Some bands then end past half the sample rate


def as_if_trained(state: dict[str, Tensor], seed: int) -> dict[str, Tensor]:
    """Return `state` with encoders in which every weight matters. It leaves torch's global generator alone."""
    generator = torch.Generator().manual_seed(seed)
    return {
        name: _varied(name, tensor, generator) if name.startswith(ENCODERS) and tensor.ndim else tensor
        for name, tensor in state.items()
        if not name.endswith(UNPUBLISHED)
    }


def _varied(name: str, tensor: Tensor, generator: torch.Generator) -> Tensor:
    def uniform(low: float, high: float) -> Tensor:
        return torch.empty_like(tensor).uniform_(low, high, generator=generator)

    kind = name.rpartition(".")[2]
    if kind in BANDS_HZ:
        return uniform(-BANDS_HZ[kind], BANDS_HZ[kind])
    if kind in ("bias", "running_mean"):
        return uniform(-0.2, 0.2)
    if tensor.ndim == 1:  # a norm's weight or variance
        return uniform(0.6, 1.4)
    if name.startswith("tdnns."):
        return tensor * TDNN_GAIN
    return tensor * next((gain for ending, gain in GAINS.items() if name.endswith(ending)), 1)
