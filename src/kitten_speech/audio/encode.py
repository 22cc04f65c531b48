"""The six output formats. Each is written piece by piece, as one container with one header."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from kitten_speech.audio.wav import Samples, header, pcm16
from kitten_speech.errors import RequestError
from kitten_speech.files import atomic

MEDIA_TYPES = {
    "wav": "audio/wav",
    "mp3": "audio/mpeg",
    "flac": "audio/flac",
    "opus": "audio/ogg",
    "aac": "audio/aac",
    "pcm": "audio/pcm",
}
_CODECS = {"mp3": ("mp3", "libmp3lame"), "flac": ("flac", "flac"), "opus": ("ogg", "libopus"), "aac": ("adts", "aac")}
BIT_RATE = 64_000


def format_of(path: Path) -> str:
    name = path.suffix.lower().removeprefix(".")
    if name not in MEDIA_TYPES:
        raise RequestError(f"cannot tell the format of {path}. End its name with .{', .'.join(MEDIA_TYPES)}.")
    return name


class Encoder:
    """True sizes are written at the end if `rewind` allows going back for them."""

    def __init__(self, sink: BinaryIO, name: str, rate: int, *, rewind: bool) -> None:
        self._sink, self._name, self._rate, self._rewind = sink, name, rate, rewind
        self._bytes = 0
        self._container: Any = None
        if name == "wav":
            sink.write(header(rate))
        elif name in _CODECS:
            import av  # a tenth of a second that WAV does not need

            container, codec = _CODECS[name]
            # Without these, a muxer holds audio back, and stamps each file with its own random serial number.
            settings = {"flush_packets": "1", "fflags": "+bitexact", "page_duration": "100000"}
            self._container = av.open(sink if rewind else _Forward(sink), "w", container, container_options=settings)
            self._stream = self._container.add_stream(codec, rate=rate, layout="mono")
            self._stream.bit_rate = BIT_RATE

    def write(self, samples: Samples) -> None:
        self.write_pcm(pcm16(samples))

    def write_pcm(self, data: bytes) -> None:
        if self._container is None:
            self._sink.write(data)
        elif data:
            import av

            frame = av.AudioFrame.from_ndarray(np.frombuffer(data, "<i2")[None], "s16", "mono")
            frame.sample_rate, frame.pts = self._rate, self._bytes // 2
            self._container.mux(self._stream.encode(frame))
        self._bytes += len(data)
        self._sink.flush()

    def close(self) -> None:
        if self._container is not None:
            self._container.mux(self._stream.encode(None))
            self._container.close()
        elif self._name == "wav" and self._rewind:
            self._sink.seek(0)
            self._sink.write(header(self._rate, self._bytes))
        self._sink.flush()

    def abandon(self) -> None:
        """Let go of the sink while it is still open."""
        if self._container is not None:
            self._container.close()


class _Forward:
    """A sink that FFmpeg cannot seek in."""

    def __init__(self, sink: BinaryIO) -> None:
        self.write = sink.write


@contextmanager
def encoding(sink: BinaryIO, name: str, rate: int, *, rewind: bool) -> Iterator[Encoder]:
    encoder = Encoder(sink, name, rate, rewind=rewind)
    try:
        yield encoder
    except BaseException:
        encoder.abandon()
        raise
    encoder.close()


def encode_pcm(data: bytes, name: str, rate: int) -> bytes:
    sink = io.BytesIO()
    with encoding(sink, name, rate, rewind=True) as encoder:
        encoder.write_pcm(data)
    return sink.getvalue()


@contextmanager
def audio_file(path: Path, rate: int) -> Iterator[Encoder]:
    """A file in the format of its extension. It appears whole or not at all."""
    name = format_of(path)
    with atomic(path) as scratch, scratch.open("wb") as sink, encoding(sink, name, rate, rewind=True) as encoder:
        yield encoder
