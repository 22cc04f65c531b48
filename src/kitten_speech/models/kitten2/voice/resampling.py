"""The two resamplers. Each encoder gets the one that the makers give it, since another would shift what it makes."""

import math

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from kitten_speech.audio.wav import Samples

ZERO_CROSSINGS = 6  # of the sinc, to each side
ROLLOFF = 0.99  # the cutoff, as a share of half the lower rate
SECTION = 1 << 18  # products that are in memory at once


def soxr_resample(samples: Samples, rate: int, new_rate: int) -> Samples:
    """Resample as librosa does, which rounds the length up."""
    if rate == new_rate:
        return samples
    count = math.ceil(len(samples) * (new_rate / rate))
    resampled = soxr.resample(samples, rate, new_rate, "HQ")[:count]
    return np.pad(resampled, (0, count - len(resampled)))


def sinc_resample(samples: Samples, rate: int, new_rate: int) -> Samples:
    """Resample as torchaudio does, with a short sinc under a Hann window."""
    if rate == new_rate:
        return samples
    common = math.gcd(rate, new_rate)
    filters = _sinc_filters(rate // common, new_rate // common)
    taps = filters.shape[1]
    windows = sliding_window_view(np.pad(samples, (taps // 2 - 1, taps // 2)), taps)
    count = math.ceil(np.float32(len(samples) * new_rate / rate))  # a tiny excess is lost in float32, as it is there
    resampled = np.empty(count, np.float32)
    step = math.ceil(SECTION / taps)
    for start in range(0, count, step):
        inputs, phases = np.divmod(np.arange(start, min(start + step, count)) * (rate // common), len(filters))
        resampled[start : start + step] = np.einsum("ot,ot->o", windows[inputs], filters[phases])
    return resampled


def _sinc_filters(inputs: int, outputs: int) -> np.ndarray:
    """Return a row of taps for each place that an output can have between two inputs."""
    cutoff = ROLLOFF * min(1, outputs / inputs)
    reach = math.ceil(ZERO_CROSSINGS / cutoff)
    distances = np.arange(1 - reach, reach + 1) - np.arange(outputs)[:, None] / outputs
    crossings = np.clip(distances * cutoff, -ZERO_CROSSINGS, ZERO_CROSSINGS)
    window = np.cos(crossings * np.pi / (2 * ZERO_CROSSINGS)) ** 2
    return np.asarray(cutoff * np.sinc(crossings) * window, np.float32)
