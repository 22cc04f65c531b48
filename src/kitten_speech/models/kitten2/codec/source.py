"""The vocoder's source signal: sines at the harmonics of the pitch where a frame is voiced, and hiss."""

import numpy as np

from kitten_speech.engine.rng import Rng
from kitten_speech.models.kitten2.codec.base import FRAMES_PER_SECOND, SAMPLES_PER_FRAME, Floats

HARMONICS = 9
VOICED_HZ = 10  # a frame of a lower pitch is unvoiced
SINE_AMPLITUDE = 0.1
VOICED_HISS = 0.003  # the noise's standard deviation beside the sines. Without them, it is a third of their amplitude


def draw_phases(rng: Rng) -> Floats:
    """Draw each harmonic's first phase. The fundamental's is zero."""
    phases = (rng.uniform(HARMONICS) - np.float32(0.5)) * np.float32(2 * np.pi)
    phases[0] = 0
    return phases


def source_signal(
    pitch: Floats, phases: Floats, hiss: Floats, mixer: tuple[Floats, Floats], first_frame: int = 0
) -> Floats:
    """Return the source from `first_frame` on. `hiss` is standard normal noise, a row for each frame of `pitch`.

    kittenml gives each harmonic its own hiss and mixes them. That sum is as random as one hiss, and costs nine.
    """
    # In float64, since a long chunk has thousands of turns and only their fraction matters.
    frame_turns = pitch.astype(np.float64) / FRAMES_PER_SECOND
    turns_before = np.cumsum(frame_turns) - frame_turns
    pitch, frame_turns, turns_before = pitch[first_frame:], frame_turns[first_frame:], turns_before[first_frame:]

    weights, bias = mixer[0].ravel(), mixer[1]
    voiced = pitch > VOICED_HZ
    amplitude = np.where(voiced, VOICED_HISS, SINE_AMPLITUDE / 3) * np.sqrt(np.square(weights).sum())
    mixed = hiss[first_frame:] * amplitude.astype(np.float32)[:, None] + bias

    within_frame = np.arange(1, SAMPLES_PER_FRAME + 1) / SAMPLES_PER_FRAME
    turns = turns_before[voiced, None] + frame_turns[voiced, None] * within_frame
    angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    sines = np.zeros_like(angles)
    for harmonic, (weight, phase) in enumerate(zip(weights, phases, strict=True), 1):
        sines += SINE_AMPLITUDE * weight * np.sin(harmonic * angles + phase)
    mixed[voiced] += sines
    return np.asarray(np.tanh(mixed), np.float32).ravel()
