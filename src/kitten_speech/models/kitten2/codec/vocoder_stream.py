"""Runs the vocoder on a mel that is still growing.

A run lacks the frames after its last, so its end is held back and made again by the next run. Both runs see the same
mel and one unbroken source signal at a seam, and one fades into the other there.
"""

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Poll
from kitten_speech.engine.rng import Rng
from kitten_speech.models.kitten2.codec.base import MELS, SAMPLES_PER_FRAME, Codec, Floats, fade_in, frame_samples
from kitten_speech.models.kitten2.codec.source import draw_phases, source_signal
from kitten_speech.models.kitten2.codec.vocoder import PITCH_REACH_FRAMES, REACH_FRAMES

# How many frames each run holds back. The makers hold 1 and then 8, but a player cannot spare 7 more at once.
HELD_FRAMES = (1, 3, 5, 8)
FADE_FRAMES = 1  # the first of those that are held


def held_frames(run: int) -> int:
    return HELD_FRAMES[min(run, len(HELD_FRAMES) - 1)]


class VocoderStream:
    def __init__(self, codec: Codec, rng: Rng) -> None:
        self._codec = codec
        self._rng = rng
        self._runs = 0
        self._phases = draw_phases(rng)
        self._mel = np.zeros((0, MELS), np.float32)
        self._hiss = np.zeros((0, SAMPLES_PER_FRAME), np.float32)
        self._pitch = np.zeros(0, np.float32)  # of all the frames, as the last run saw it
        self._sent_frames = 0
        self._fading = np.zeros(0, np.float32)  # what the last run made of the frames after those

    def add(self, mel: Floats, poll: Poll, *, final: bool = False) -> Samples:
        """Take the next frames, and return the next samples."""
        self._mel = np.concatenate([self._mel, mel])
        self._hiss = np.concatenate([self._hiss, self._rng.normal(len(mel), SAMPLES_PER_FRAME)])
        self._extend_pitch()
        start = self._sent_frames
        low = max(start - REACH_FRAMES, 0)
        wave = self._codec.vocode(self._mel[low:], self.source(low), poll, start - low)

        if start:
            share = np.linspace(0, 1, len(self._fading), dtype=np.float32)
            wave[: len(share)] = self._fading + share * (wave[: len(share)] - self._fading)
        else:
            wave = fade_in(wave)
        frames = len(self._mel) - start - (0 if final else held_frames(self._runs))
        self._runs += 1
        self._sent_frames += frames
        self._fading = wave[frame_samples(frames, frames + FADE_FRAMES)].copy()
        return wave[frame_samples(0, frames)]

    def source(self, first_frame: int) -> Floats:
        """Return the source signal from `first_frame` to the last frame so far."""
        return source_signal(self._pitch, self._phases, self._hiss, self._codec.mixer, first_frame)

    def _extend_pitch(self) -> None:
        """Predict the pitch again after the fade. Up to there it must stay, or the phase would jump."""
        settled = self._sent_frames + len(self._fading) // SAMPLES_PER_FRAME
        low = max(settled - PITCH_REACH_FRAMES, 0)
        self._pitch = np.concatenate([self._pitch[:settled], self._codec.pitch(self._mel[low:])[settled - low :]])
