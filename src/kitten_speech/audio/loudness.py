"""Brings speech to a loudness, with FFmpeg's EBU R 128 meter and its limiter."""

from typing import Any

import numpy as np

from kitten_speech.audio.wav import Samples

MIN_LUFS, MAX_LUFS = -36, -14  # louder than that, a limiter would flatten speech
CEILING_DB = -2.5  # for the true peak. A lossy encoder adds up to 1 dB
SILENT_LUFS = -60
TOLERANCE_LU = 0.1
OVERSAMPLING = 4  # so that the limiter sees the peaks between the samples
MAX_ROUNDS = 6
BLOCK_S = 0.4  # of the meter


def at_loudness(samples: Samples, rate: int, lufs: float) -> Samples:
    """One chunk with that integrated loudness, and the same length. Silence stays as it is."""
    if not len(samples) or (measured := loudness(samples, rate)) < SILENT_LUFS:
        return samples
    gain_db = 0.0
    for _ in range(MAX_ROUNDS):  # the limiter takes a little of the gain back
        gain_db += lufs - measured
        result = _limited(samples * np.float32(10 ** (gain_db / 20)), rate)
        measured = loudness(result, rate)
        if abs(measured - lufs) <= TOLERANCE_LU:
            break
    return _under_the_ceiling(result, rate)


def loudness(samples: Samples, rate: int) -> float:
    """Integrated, in LUFS, with silence on both sides as it will have in its file."""
    frames = _filtered(np.pad(samples, round(BLOCK_S * rate)), rate, [("ebur128", "metadata=1")])
    return float([frame.metadata["lavfi.r128.I"] for frame in frames if "lavfi.r128.I" in frame.metadata][-1])


def _limited(samples: Samples, rate: int) -> Samples:
    limit = 10 ** (CEILING_DB / 20)
    filters = [
        ("aresample", str(OVERSAMPLING * rate)),
        ("alimiter", f"limit={limit}:attack=3:release=30:level=false:latency=true"),
        ("aresample", str(rate)),
        ("aformat", "flt"),
    ]
    padded = np.pad(samples, (0, rate // 10))  # which pushes the end out of the filters
    frames = _filtered(padded, rate, filters)
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])[: len(samples)]


def _under_the_ceiling(samples: Samples, rate: int) -> Samples:
    """After hard limiting, the way back to the sample rate can raise the peaks again."""
    import soxr

    peak = max(np.abs(soxr.resample(samples, rate, OVERSAMPLING * rate)).max(initial=0), np.abs(samples).max())
    limit = 10 ** (CEILING_DB / 20)
    return samples * np.float32(limit / peak) if peak > limit else samples


def _filtered(samples: Samples, rate: int, filters: list[tuple[str, str]]) -> list[Any]:
    import av

    graph: Any = av.filter.Graph()
    graph.link_nodes(
        graph.add_abuffer(sample_rate=rate, format="flt", layout="mono"),
        *(graph.add(name, settings) for name, settings in filters),
        graph.add("abuffersink"),
    ).configure()
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "flt", "mono")
    frame.sample_rate, frame.pts = rate, 0
    graph.push(frame)
    graph.push(None)
    frames = []
    while True:
        try:
            frames.append(graph.pull())
        except EOFError:
            return frames
