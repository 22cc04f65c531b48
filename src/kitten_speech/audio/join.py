"""Joins chunks as they come. With kittenml's seams, the pieces together equal its `join_chunks`."""

from dataclasses import dataclass

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.text.reference import kittenml_text

FADE_S = 0.008
NOTHING = np.zeros(0, np.float32)


@dataclass(frozen=True)
class Seams:
    gap_s: float
    trim: bool  # cut each chunk's edge silence, and fade its ends


class Joiner:
    def __init__(self, seams: Seams, rate: int) -> None:
        self._seams, self._rate = seams, rate
        self._wave, self._sent, self._gap = NOTHING, 0, 0
        self.position = 0  # samples given out so far
        self.start = 0  # where the current chunk starts

    def pause(self, seconds: float) -> Samples:
        """Exactly this much silence, in place of the gap."""
        self._gap = 0
        self.position += round(seconds * self._rate)
        return np.zeros(round(seconds * self._rate), np.float32)

    def add(self, samples: Samples, *, final: bool, alone: bool) -> Samples:
        """The audio that is now settled. A request's only chunk is not trimmed."""
        self._wave = np.concatenate([self._wave, samples])
        new = (self._trimmed(final) if self._seams.trim and not alone else self._wave)[self._sent :]
        gap = self._gap if len(new) and not self._sent else 0
        if not self._sent:
            self.start = self.position + gap
        self._sent += len(new)
        self.position += gap + len(new)
        if final:
            self._gap = int(self._rate * self._seams.gap_s) if self._sent else self._gap
            self._wave, self._sent = NOTHING, 0
        return np.pad(new, (gap, 0))

    def _trimmed(self, final: bool) -> Samples:
        piece: Samples = kittenml_text().trim_silence(self._wave, self._rate)
        if piece is self._wave and not final:  # nothing loud yet, so the start is not known
            return NOTHING
        piece, fade = piece.copy(), int(self._rate * FADE_S)
        if len(piece) > 2 * fade:
            piece[:fade] *= np.linspace(0, 1, fade, dtype=np.float32)
            piece[-fade:] *= np.linspace(1, 0, fade, dtype=np.float32)
        return piece if final else piece[:-fade]
