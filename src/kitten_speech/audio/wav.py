"""16-bit PCM and its WAV container."""

import io
import wave

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]


def pcm16(samples: Samples) -> bytes:
    """Clip to ±1, multiply by 32767 in float32, round half to even."""
    scaled: Samples = np.clip(samples, -1, 1) * np.float32(32767)
    return np.rint(scaled).astype("<i2").tobytes()


def wav(samples: Samples, rate: int) -> bytes:
    """Mono, with the canonical 44-byte header."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as writer:
        writer.setnchannels(1)
        writer.setsampwidth(2)
        writer.setframerate(rate)
        writer.writeframes(pcm16(samples))
    return buffer.getvalue()
