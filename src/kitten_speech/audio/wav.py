"""16-bit PCM and its WAV container."""

import struct

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
HEADER_BYTES = 44
UNKNOWN_SIZE = 0xFFFFFFFF


def pcm16(samples: Samples) -> bytes:
    """Clip to ±1, multiply by 32767 in float32, round half to even."""
    scaled: Samples = np.clip(samples, -1, 1) * np.float32(32767)
    return np.rint(scaled).astype("<i2").tobytes()


def header(rate: int, data_bytes: int = UNKNOWN_SIZE) -> bytes:
    """The canonical mono header. Readers take the largest size as "until the end": a stream, or more than 4 GB."""
    riff, data = min(data_bytes + HEADER_BYTES - 8, UNKNOWN_SIZE), min(data_bytes, UNKNOWN_SIZE)
    return struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", riff, b"WAVEfmt ", 16, 1, 1, rate, 2 * rate, 2, 16, b"data", data)


def wav(samples: Samples, rate: int) -> bytes:
    return header(rate, 2 * len(samples)) + pcm16(samples)
