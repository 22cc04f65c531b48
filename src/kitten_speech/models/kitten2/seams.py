"""How the chunks of Kitten TTS 2 meet. test_upstream.py compares this with kittenml's own joining."""

import numpy as np

from kitten_speech.audio.join import Seams
from kitten_speech.audio.wav import Samples

GAP_S = 0.16
FRAME_S, MARGIN_S, SHORTEST_S = 0.01, 0.02, 0.05
SILENCE_DB = -45


def trim_silence(samples: Samples, rate: int) -> Samples:
    """Return the part from the first loud frame to the last, with a margin, or `samples` itself if none is loud."""
    if len(samples) < int(rate * SHORTEST_S):
        return samples
    frame, margin = int(rate * FRAME_S), int(rate * MARGIN_S)
    whole_frames = samples[: len(samples) - len(samples) % frame].reshape(-1, frame)
    levels = np.sqrt(np.square(whole_frames).mean(1) + 1e-12)  # kittenml's floor, which can tip a close call
    loud_starts = np.flatnonzero(levels > 10 ** (SILENCE_DB / 20)) * frame
    if not len(loud_starts):
        return samples
    return samples[max(loud_starts[0] - margin, 0) : loud_starts[-1] + frame + margin]


SEAMS = Seams(GAP_S, trim_silence)
