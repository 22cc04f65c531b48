"""pyannote's x-vector network on a SincNet, which makes the embedding by which the language model knows a speaker."""

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.models.kitten2.voice.mels import ENCODER_RATE
from kitten_speech.models.kitten2.voice.network import Network, mean_and_deviation

TAPS, STRIDE = 251, 10
LEAST_HZ = 50  # of a filter's lower edge, and of its width
POOL = 3
DILATIONS = (1, 2, 3, 1, 1)
LEAK = 0.01


def speaker_embedding(net: Network, samples: Samples) -> np.ndarray:
    """Return 512 values of length 1, from samples at the encoders' rate."""
    x = net.instance_norm("sincnet.wav_norm1d", samples[None])
    x = net.convolve(_band_passes(net)[:, None], x, stride=STRIDE)
    x = _pool(net, "sincnet.norm1d.0", np.abs(x, out=x))
    for number in (1, 2):
        x = _pool(net, f"sincnet.norm1d.{number}", net.conv1d(f"sincnet.conv1d.{number}", x))
    for number, dilation in enumerate(DILATIONS):
        x = _leaky_relu(net.conv1d(f"tdnns.{3 * number}", x, dilation=dilation))
        x = net.batch_norm(f"tdnns.{3 * number + 2}", x)
    embedding = net.linear("embedding", mean_and_deviation(x))[:, 0]
    return np.asarray(embedding / (np.sqrt(np.square(embedding).sum()) or 1))


def _band_passes(net: Network) -> np.ndarray:
    """Return the taps of each learned band's even filter, and then those of the odd ones.

    A flat band is a sinc of its width, shifted to its centre.
    """
    bank = "sincnet.conv1d.0.filterbank"
    low = LEAST_HZ + np.abs(net[f"{bank}.low_hz_"], dtype=np.float64)
    high = np.minimum(low + LEAST_HZ + np.abs(net[f"{bank}.band_hz_"]), ENCODER_RATE / 2)
    seconds = (np.arange(TAPS) - TAPS // 2) / ENCODER_RATE
    envelope, phase = np.sinc((high - low) * seconds) * np.hamming(TAPS), np.pi * (high + low) * seconds
    return np.concatenate([envelope * np.cos(phase), envelope * np.sin(phase)]).astype(np.float32)


def _pool(net: Network, norm: str, x: np.ndarray) -> np.ndarray:
    end = x.shape[1] // POOL * POOL
    largest = np.maximum.reduce([x[:, offset:end:POOL] for offset in range(POOL)])
    return _leaky_relu(net.instance_norm(norm, largest))


def _leaky_relu(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(x, LEAK * x))
