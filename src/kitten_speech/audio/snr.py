"""How close one signal is to another."""

from typing import Any

import numpy as np


def snr_db(ours: Any, theirs: Any) -> float:
    """Return the power of `theirs` over that of the difference, in decibels. Unequal shapes give minus infinity."""
    if np.shape(ours) != np.shape(theirs):
        return -np.inf
    signal = np.square(theirs, dtype=np.float64).sum()
    noise = np.square(ours - theirs, dtype=np.float64).sum()
    return float(10 * np.log10(max(signal, 1e-30) / np.maximum(noise, 1e-30)))
