"""Subtitles from the chunks' real places in the audio."""

import html
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from kitten_speech.files import atomic
from kitten_speech.pipeline import Segment
from kitten_speech.text.markup import without_markup

Kind = Literal["srt", "vtt"]
# SRT has no escapes, so what a player would take for a tag, a time or a code such as {\an8} gets its wide form.
_LOOK_ALIKES = str.maketrans("<>{}\\", "\uff1c\uff1e\uff5b\uff5d\uff3c")


def write_subtitles(audio: Path, kind: Kind, segments: Sequence[Segment], rate: int) -> Path:
    """Beside the audio, under its name."""
    path = audio.with_suffix(f".{kind}")
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(_cues(kind, segments, rate))
    return path


def _cues(kind: Kind, segments: Sequence[Segment], rate: int) -> Iterator[str]:
    def clock(sample: int) -> str:
        seconds, ms = divmod(round(1000 * sample / rate), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{',' if kind == 'srt' else '.'}{ms:03}"

    if kind == "vtt":
        yield "WEBVTT\n\n"
    shown = ((each, text) for each in segments if each.samples and (text := without_markup(each.written)))
    for number, (segment, text) in enumerate(shown, 1):
        text = html.escape(text, quote=False) if kind == "vtt" else text.translate(_LOOK_ALIKES)
        yield f"{number}\n{clock(segment.start)} --> {clock(segment.end)}\n{text}\n\n"
