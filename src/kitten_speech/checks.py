"""A check's verdict, and the measures that the verdicts rest on."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from kitten_speech.audio.clip import loud_frames
from kitten_speech.audio.wav import Samples

LENGTH_RATIO = (0.75, 1.33)


@dataclass(frozen=True)
class Check:
    fixture: str
    level: str  # op, chained, full, or an exception's name
    name: str
    passed: bool | None  # None: reported, and gates nothing
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.fixture} {self.level}: {self.name}: {self.detail}"


def first_failure(found: list[Check]) -> Check | None:
    return next((check for check in found if check.passed is False), None)


def identical(ours: Any, theirs: Any) -> tuple[bool, str]:
    """Bit for bit, so -0.0 is not 0.0. Otherwise it names the first element that differs."""
    ours, theirs = (
        np.array(list(str(x))) if x.dtype.kind == "U" and not x.ndim else x for x in map(np.asarray, (ours, theirs))
    )
    a, b = ours.ravel(), theirs.ravel()
    common = min(a.size, b.size)
    if a.dtype.kind == "f" and a.dtype == b.dtype:
        a, b = a.view(f"u{a.itemsize}"), b.view(f"u{b.itemsize}")
    if len(differing := np.flatnonzero(a[:common] != b[:common])):
        first = int(differing[0])
        place = list(map(int, np.unravel_index(first, theirs.shape)))
        return False, f"element {place} is {ours.flat[first].item()!r:.60}, not {theirs.flat[first].item()!r:.60}"
    if ours.shape != theirs.shape:
        return False, f"element [{common}]: the shape is {list(ours.shape)}, not {list(theirs.shape)}"
    return True, f"{a.size} identical"


def snr_db(ours: Any, theirs: Any) -> float:
    if np.shape(ours) != np.shape(theirs):
        return -np.inf
    signal, noise = (np.square(x, dtype=np.float64).sum() for x in (theirs, ours - theirs))
    return float(10 * np.log10(max(signal, 1e-30) / np.maximum(noise, 1e-30)))


def rms_distance(ours: Any, theirs: Any) -> float:
    return float(np.sqrt(np.square(ours - theirs, dtype=np.float64).mean()))


def longest_silence_s(samples: Samples, rate: int) -> float:
    runs = [len(list(run)) for loud, run in itertools.groupby(loud_frames(samples, rate)) if not loud]
    return max(runs, default=0) / 50


def similar_length(ours: float, theirs: float) -> tuple[bool, str]:
    return LENGTH_RATIO[0] <= ours / theirs <= LENGTH_RATIO[1], f"{ours / theirs:.2f} times the reference's"


def mel_distance_db(ours: Samples, theirs: Samples, rate: int) -> float:
    """The mean difference of two waveforms' log-mel spectra."""
    import librosa

    count = min(len(ours), len(theirs))
    a, b = (librosa.feature.melspectrogram(y=x[:count], sr=rate, n_mels=80, hop_length=480) for x in (ours, theirs))
    return float(np.abs(librosa.power_to_db(a) - librosa.power_to_db(b)).mean())
