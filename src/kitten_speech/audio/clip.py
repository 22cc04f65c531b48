"""A recording to clone: decoded, and refused if it cannot make a voice."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.errors import RequestError

SHORTEST_S, LONGEST_S = 5, 30
SLACK_S = 0.1  # encoders pad
SILENCE = 10 ** (-45 / 20)
CONTAINERS = "wav,w64,aiff,caf,flac,mp3,ogg,aac,mov,matroska,asf,amr,ac3"  # no playlists, which open other files


def loud_frames(samples: Samples, rate: int) -> np.ndarray:
    """For each 20 ms, whether it is above -45 dBFS."""
    size = rate // 50
    return np.asarray(np.sqrt(np.square(samples[: len(samples) // size * size].reshape(-1, size)).mean(1)) > SILENCE)


@contextmanager
def usable_clip(path: Path, name: str) -> Iterator[Path]:
    """Yield a file that kittenml reads: the clip itself if it can, so that the voice is the one kittenml would make."""
    import av

    with TemporaryDirectory() as folder:
        try:
            samples, rate, path = _read(path, Path(folder) / "clip.wav")
        except (av.FFmpegError, IndexError):
            raise RequestError(
                f"{name} holds no audio in a known format. Use WAV, FLAC, MP3, Ogg, M4A or WebM."
            ) from None
        except OSError as error:
            raise RequestError(f"cannot read {name}: {error.strerror}.") from None
        _check(samples, rate, name)
        yield path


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


def _check(samples: Samples, rate: int, name: str) -> None:
    allowed = f"Allowed: {SHORTEST_S} to {LONGEST_S} s of one person speaking."
    if len(samples) > (LONGEST_S + SLACK_S) * rate:
        raise RequestError(f"{name} is longer than {LONGEST_S} s. {allowed}")
    if len(samples) < (SHORTEST_S - SLACK_S) * rate or rate < 4000:
        raise RequestError(f"{name} is too short ({len(samples) / rate:.1f} s at {rate} Hz). {allowed}")
    if not np.isfinite(samples).all():
        raise RequestError(f"{name} is damaged: some of its samples are not numbers.")
    if loud_frames(samples - samples.mean(), rate).sum() < 50:
        raise RequestError(f"{name} is silent, or nearly so. {allowed}")
