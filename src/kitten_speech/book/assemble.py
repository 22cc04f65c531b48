"""Joins the spoken parts into the book's files. It holds one part in memory at a time."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from kitten_speech.audio.loudness import at_loudness
from kitten_speech.audio.wav import Samples
from kitten_speech.book.containers import Cover, TaggedAudio, tagged_audio
from kitten_speech.book.plan import Part, PlannedChapter
from kitten_speech.core.job import Watcher

PART_FORMAT = "flac"
GENRE = "Audiobook"
SILENCE_DB = 32  # below the loudness
EDGE_S = 0.04  # of quiet, which is kept at each end of a part
MAX_NAME_BYTES = 150
AUDIOBOOK = "2"  # the media type by which Apple's players file it with their books
Writing = Callable[[Path], AbstractContextManager[Path]]  # yields the scratch path for one of the book's files


@dataclass(frozen=True)
class Tags:
    title: str
    author: str
    cover: Cover | None

    def common(self) -> dict[str, str]:
        return {"album": self.title, "artist": self.author, "album_artist": self.author, "genre": GENRE}


class Assembler:
    def __init__(self, parts_folder: Path, rate: int, lufs: float, tags: Tags, watcher: Watcher) -> None:
        self._folder, self._rate, self._lufs, self._tags, self._watcher = parts_folder, rate, lufs, tags, watcher
        self._done = self._total = 0  # parts

    def write_m4b(self, path: Path, chapters: Sequence[PlannedChapter], writing: Writing) -> float:
        """Write the chapters as one file, and return its length in seconds."""
        self._total = sum(len(chapter.parts) for chapter in chapters)
        tags = self._tags.common() | {"title": self._tags.title, "media_type": AUDIOBOOK}
        with writing(path) as scratch, tagged_audio(scratch, "m4b", self._rate, tags, self._tags.cover) as audio:
            for chapter in chapters:
                self._write_chapter(audio, chapter)
                audio.end_chapter(chapter.title)
        return audio.samples_written / self._rate

    def write_mp3s(self, tracks: Mapping[Path, Sequence[PlannedChapter]], count: int, writing: Writing) -> float:
        """Write these tracks of a book that has `count`, and return their length in seconds."""
        self._total = sum(len(chapter.parts) for [chapter] in tracks.values())
        samples = 0
        for path, [chapter] in tracks.items():
            tags = self._tags.common() | {"title": chapter.title, "track": f"{chapter.number}/{count}"}
            with writing(path) as scratch, tagged_audio(scratch, "mp3", self._rate, tags, self._tags.cover) as audio:
                self._write_chapter(audio, chapter)
            samples += audio.samples_written
        return samples / self._rate

    def _write_chapter(self, audio: TaggedAudio, chapter: PlannedChapter) -> None:
        for item in chapter.items:
            if isinstance(item, Part):
                samples, _ = soundfile.read(self._folder / f"{item.id}.{PART_FORMAT}", dtype="float32")
                audio.write(self._trimmed(at_loudness(samples, self._rate, self._lufs)))
                self._done += 1
                self._watcher.progress(self._done, self._total)
            else:
                length = round(item.seconds * self._rate)
                for start in range(0, length, self._rate):
                    audio.write(np.zeros(min(self._rate, length - start), np.float32))

    def _trimmed(self, samples: Samples) -> Samples:
        """Cut the silence off both ends. Its length differs by model, and would add to the book's own pauses."""
        threshold = 10 ** ((self._lufs - SILENCE_DB) / 20)
        sounding = np.flatnonzero(np.abs(samples) > threshold)
        if not len(sounding):
            return samples
        edge = round(EDGE_S * self._rate)
        return samples[max(sounding[0] - edge, 0) : sounding[-1] + edge]


def track_name(number: int, title: str, count: int) -> str:
    """Join a chapter's number and title, without the characters that a file system or a memory card refuses."""
    title = " ".join(re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]', " ", title).split())
    title = title.encode(errors="ignore")[:MAX_NAME_BYTES].decode(errors="ignore").strip(". ")
    digits = max(len(str(count)), 2)
    return f"{number:0{digits}} {title}".strip() + ".mp3"
