"""Writes audio with tags, a cover and chapters: an M4B file, or an MP3."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

import av
import numpy as np

from kitten_speech.audio.encode import BIT_RATE, PEAK_KEEPING_SETTINGS
from kitten_speech.audio.wav import Samples

_FORMATS = {  # FFmpeg's container, its settings, and the encoder
    "m4b": ("mp4", {"brand": "M4B ", "movflags": "+faststart"}, "aac"),
    "mp3": ("mp3", {"id3v2_version": "3"}, "libmp3lame"),  # many players read no later tags
}
LAME_SCALE = 0.95  # by which LAME turns its input down at this bit rate
MAX_COVER_PIXELS = 50_000_000


@dataclass(frozen=True)
class Cover:
    data: bytes
    codec: str  # mjpeg or png, which are all that players show
    width: int
    height: int


def read_cover(data: bytes) -> Cover | None:
    """Read a picture. None if FFmpeg cannot."""
    try:
        with av.open(io.BytesIO(data), "r", format="gif" if data.startswith(b"GIF8") else "image2pipe") as container:
            stream = container.streams.video[0]
            if stream.codec_context is None:
                return None
            stream.codec_context.options = {"max_pixels": str(MAX_COVER_PIXELS)}
            frame, codec = next(container.decode(stream)), stream.codec_context.name
    except (av.FFmpegError, IndexError, StopIteration):
        return None
    if codec not in ("mjpeg", "png"):
        encoder: Any = av.CodecContext.create("png", "w")
        encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "rgb24"
        packets = [*encoder.encode(frame.reformat(format="rgb24")), *encoder.encode(None)]
        data, codec = b"".join(map(bytes, packets)), "png"
    return Cover(data, codec, frame.width, frame.height)


class TaggedAudio:
    def __init__(self, container: Any, codec: str, rate: int, cover: Cover | None) -> None:
        self._container, self._rate = container, rate
        self._stream = container.add_stream(codec, rate=rate, layout="mono", options=dict(PEAK_KEEPING_SETTINGS[codec]))
        self._stream.bit_rate = BIT_RATE
        self._gain = np.float32(1 / LAME_SCALE if codec == "libmp3lame" else 1)
        self._chapters: list[dict[str, Any]] = []
        self.samples_written = 0
        if cover:
            self._add_cover(cover)

    def write(self, samples: Samples) -> None:
        if len(samples):
            frame = av.AudioFrame.from_ndarray((self._gain * samples)[None], "flt", "mono")
            frame.sample_rate, frame.pts = self._rate, self.samples_written
            self._container.mux(self._stream.encode(frame))
            self.samples_written += len(samples)

    def end_chapter(self, title: str) -> None:
        """Make a chapter of what has been written since the last one ended."""
        start_ms = self._chapters[-1]["end"] if self._chapters else 0
        end_ms = 1000 * self.samples_written // self._rate
        times = {"start": start_ms, "end": end_ms, "time_base": Fraction(1, 1000)}
        self._chapters.append({"id": len(self._chapters) + 1, "metadata": {"title": title}, **times})

    def finish(self) -> None:
        self._container.mux(self._stream.encode(None))
        if self._chapters:
            self._container.set_chapters(self._chapters)
        self._container.close()

    def _add_cover(self, cover: Cover) -> None:
        stream = self._container.add_stream(cover.codec)
        stream.width, stream.height = cover.width, cover.height
        stream.pix_fmt = "yuvj420p" if cover.codec == "mjpeg" else "rgb24"
        stream.disposition = av.stream.Disposition.attached_pic
        stream.metadata["comment"] = "Cover (front)"
        packet = av.Packet(cover.data)
        packet.stream, packet.pts, packet.dts, packet.time_base = stream, 0, 0, Fraction(1, 1000)
        self._container.mux(packet)


@contextmanager
def tagged_audio(
    path: Path, kind: Literal["m4b", "mp3"], rate: int, tags: Mapping[str, str], cover: Cover | None
) -> Iterator[TaggedAudio]:
    name, settings, codec = _FORMATS[kind]
    container = av.open(f"file:{path.absolute()}", "w", name, container_options=dict(settings))
    try:
        container.metadata.update({key: value for key, value in tags.items() if value})
        audio = TaggedAudio(container, codec, rate, cover)
        yield audio
        audio.finish()
    finally:
        with suppress(av.FFmpegError):
            container.close()
