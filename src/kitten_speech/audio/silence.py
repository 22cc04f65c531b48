"""Finds where the sound of a chunk starts and ends, so that the silence around it can be cut."""

import numpy as np

from kitten_speech.audio.clip import loud_frames
from kitten_speech.audio.wav import Samples

Span = tuple[int, int]  # the first sample that is kept, and the one after the last

FRAMES_PER_S = 100
MARGIN_FRAMES = 2
LEAST_FRAMES = 5
# The softest sounds of speech, such as th or the release of a p, fade in and out between these levels.
AUDIBLE, FAINT = 10 ** (-50 / 20), 10 ** (-60 / 20)
CLOSURE_FRAMES = 12  # the silence inside a stop, before its release


def loud_span(samples: Samples, rate: int) -> Span | None:
    """Span all that is loud. None if nothing is, or if there are too few samples to tell."""
    loud = loud_frames(samples, rate, FRAMES_PER_S)
    return _with_margins(np.flatnonzero(loud), samples, rate) if len(loud) >= LEAST_FRAMES else None


def speech_span(samples: Samples, rate: int) -> Span | None:
    """Span all that is audible, with the faint sounds that lead into it and out of it. None if nothing is audible."""
    audible = loud_frames(samples, rate, FRAMES_PER_S, AUDIBLE)
    faint = np.flatnonzero(loud_frames(samples, rate, FRAMES_PER_S, FAINT))
    stretches = np.split(faint, np.flatnonzero(np.diff(faint) > CLOSURE_FRAMES) + 1)
    kept = [stretch for stretch in stretches if audible[stretch].any()]
    return _with_margins(np.concatenate(kept), samples, rate) if kept else None


def _with_margins(frames: np.ndarray, samples: Samples, rate: int) -> Span | None:
    if not len(frames):
        return None
    size = rate // FRAMES_PER_S
    start, end = int(frames[0]) - MARGIN_FRAMES, int(frames[-1]) + 1 + MARGIN_FRAMES
    return max(start * size, 0), min(end * size, len(samples))
