"""A book's cover, as a picture that players show."""

import io
from dataclasses import dataclass
from typing import Any

import av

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
