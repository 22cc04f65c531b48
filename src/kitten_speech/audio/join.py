"""kittenml's join, one chunk at a time."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.text.reference import kittenml_text

FADE_S = 0.008


def join(waves: Iterable[Samples], rate: int) -> Iterator[Samples]:
    """One piece per wave, each with its pause before it. Together they equal kittenml's `join_chunks`.

    A lone wave is not trimmed, so the first piece waits until it is known whether a second follows.
    """
    upstream = kittenml_text()
    audible = (wave for wave in waves if len(wave))
    first = list(itertools.islice(audible, 2))
    if len(first) < 2:
        yield from first
        return
    fade = int(rate * FADE_S)
    for index, wave in enumerate(itertools.chain(first, audible)):
        piece = upstream.trim_silence(wave, rate).copy()
        if len(piece) > 2 * fade:
            piece[:fade] *= np.linspace(0, 1, fade, dtype=np.float32)
            piece[-fade:] *= np.linspace(1, 0, fade, dtype=np.float32)
        yield np.pad(piece, (int(rate * upstream.CHUNK_GAP_S) if index else 0, 0))
