"""A recording to clone: decoded, and refused if it cannot make a voice."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.errors import RequestError

SHORTEST_S, LONGEST_S = 5, 30
SLACK_S = 0.1  # encoders pad
JOIN_GAP_S = 0.2
LOWEST_RATE = 4000
ALLOWED = f"Allowed: {SHORTEST_S} to {LONGEST_S} s of one person speaking."
SILENCE = 10 ** (-45 / 20)
CONTAINERS = "wav,w64,aiff,caf,flac,mp3,ogg,aac,mov,matroska,asf,amr,ac3"  # no playlists, which open other files


def loud_frames(samples: Samples, rate: int) -> np.ndarray:
    """For each 20 ms, whether it is above -45 dBFS."""
    size = rate // 50
    return np.asarray(np.sqrt(np.square(samples[: len(samples) // size * size].reshape(-1, size)).mean(1)) > SILENCE)


@dataclass(frozen=True)
class Clip:
    name: str  # for messages
    samples: Samples
    rate: int
    path: Path  # a file that kittenml reads: the user's own if it can, so that the voice is the one kittenml makes

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @property
    def is_short(self) -> bool:
        return self.seconds < SHORTEST_S - SLACK_S


@contextmanager
def usable_clip(path: Path, name: str) -> Iterator[Path]:
    """Yield a file with the clip, if that is enough for a voice."""
    with TemporaryDirectory() as folder:
        clip = read_clip(path, name, Path(folder) / "clip.wav")
        require_enough_speech(clip)
        yield clip.path


def read_clip(path: Path, name: str, scratch: Path) -> Clip:
    """It may still be too short. A clip that must be converted is written to `scratch`."""
    import av

    try:
        clip = Clip(name, *_read(path, scratch))
    except (av.FFmpegError, IndexError):
        raise RequestError(f"{name} holds no audio in a known format. Use WAV, FLAC, MP3, Ogg, M4A or WebM.") from None
    except OSError as error:
        raise RequestError(f"cannot read {name}: {error.strerror}.") from None
    if clip.seconds > LONGEST_S + SLACK_S:
        raise RequestError(f"{name} is longer than {LONGEST_S} s. {ALLOWED}")
    if clip.rate < LOWEST_RATE or not len(clip.samples):
        raise _too_short(clip)
    if not np.isfinite(clip.samples).all():
        raise RequestError(f"{name} is damaged: some of its samples are not numbers.")
    return clip


def require_enough_speech(clip: Clip) -> None:
    if clip.is_short:
        raise _too_short(clip)
    require_sound(clip, frames=50)


def require_sound(clip: Clip, frames: int) -> None:
    if loud_frames(clip.samples - clip.samples.mean(), clip.rate).sum() < frames:
        raise RequestError(f"{clip.name} is silent, or nearly so. {ALLOWED}")


def joined(clips: Sequence[Clip], target: Path) -> Clip:
    """The clips one after another, with a breath between them and at the highest of their rates."""
    import soundfile
    import soxr

    rate = max(clip.rate for clip in clips)
    pieces: list[Samples] = []
    for clip in clips:
        if pieces:
            pieces.append(np.zeros(round(JOIN_GAP_S * rate), np.float32))
        pieces.append(clip.samples if clip.rate == rate else soxr.resample(clip.samples, clip.rate, rate))
    samples = np.concatenate(pieces)
    soundfile.write(target, samples, rate, "FLOAT")
    return Clip(" with ".join(clip.name for clip in clips), samples, rate, target)


def _too_short(clip: Clip) -> RequestError:
    return RequestError(f"{clip.name} is too short ({clip.seconds:.1f} s at {clip.rate} Hz). {ALLOWED}")


def _read(path: Path, converted: Path) -> tuple[Samples, int, Path]:
    """At most a second more than is allowed, however long the file is."""
    import soundfile

    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as sound:
            return sound.read((LONGEST_S + 1) * sound.samplerate, "float32", True).mean(1), sound.samplerate, path
    except soundfile.SoundFileError:
        samples, rate = _decode(path)
        soundfile.write(converted, samples, rate, "FLOAT")
        return samples, rate, converted


def _decode(path: Path) -> tuple[Samples, int]:
    import av

    with path.open("rb") as file, av.open(file, "r", container_options={"format_whitelist": CONTAINERS}) as container:
        stream, pieces, count = container.streams.audio[0], [np.zeros(0, np.float32)], 0
        resampler = av.AudioResampler("flt", "mono", stream.rate)
        for frame in container.decode(stream):
            pieces += [np.asarray(each.to_ndarray()[0], np.float32) for each in resampler.resample(frame)]
            if (count := count + frame.samples) > (LONGEST_S + 1) * stream.rate:
                break
        return np.concatenate(pieces), stream.rate
