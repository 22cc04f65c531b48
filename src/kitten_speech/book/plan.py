"""A book as the parts that are spoken one by one, and the pauses between them.

A part is one chunk of one paragraph, in one voice. It is named after its text, so a change elsewhere leaves it alone.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kitten_speech.documents.chapters import Chapter
from kitten_speech.errors import RequestError, quoted
from kitten_speech.text import source
from kitten_speech.text.blocks import Block, has_words, with_emotion_of
from kitten_speech.text.chunk import splitting
from kitten_speech.text.parse.prose import Parsed, Prose, stored_form
from kitten_speech.text.parse.reader import read_section
from kitten_speech.text.passage import Pause, VoiceChange

# Silences, in seconds at speed 1.
CLAUSE_S, SENTENCE_S, PARAGRAPH_S, SCENE_BREAK_S = 0.15, 0.35, 0.8, 2.0
BEFORE_HEADING_S, AFTER_HEADING_S = 1.5, 1.3
CHAPTER_START_S, CHAPTER_END_S = 0.5, 2.5
CHARS_PER_SECOND = 16  # about Piper's and Kokoro's rate


@dataclass(frozen=True)
class Part:
    input: str  # of its request
    voice: str  # that a [voice:NAME] has chosen, or "" for the book's own

    @property
    def id(self) -> str:
        """Name the part. Its first words let the user find its file."""
        words = "-".join(re.findall(r"[a-z0-9]+", stored_form(self.input)[:40].lower()))
        return f"{words}-{self._digest.hex()[:16]}".lstrip("-")

    @property
    def seed(self) -> int:
        return int.from_bytes(self._digest[:4])

    @property
    def _digest(self) -> bytes:
        return hashlib.sha256(f"{self.voice}\0{stored_form(self.input)}".encode(errors="replace")).digest()


@dataclass(frozen=True)
class PlannedChapter:
    number: int
    title: str
    items: Sequence[Part | Pause]

    @property
    def parts(self) -> list[Part]:
        return [item for item in self.items if isinstance(item, Part)]

    def expected_seconds(self, speed: float) -> float:
        speech = sum(splitting.length(part.input) for part in self.parts) / CHARS_PER_SECOND / speed
        return speech + sum(item.seconds for item in self.items if isinstance(item, Pause))


def plan(chapters: Sequence[Chapter], speed: float) -> list[PlannedChapter]:
    planner = _Planner(speed)
    return [PlannedChapter(each.number, each.title, list(planner.items(each.blocks))) for each in chapters]


def places(chapters: Sequence[PlannedChapter]) -> dict[str, str]:
    """Say where each part is, by its id: in which chapter, and with which words it starts."""
    found: dict[str, str] = {}
    for chapter in chapters:
        for part in chapter.parts:
            found.setdefault(part.id, f"chapter {chapter.number} ({chapter.title}), at {quoted(part.input)}")
    return found


def choose(chapters: Sequence[PlannedChapter], wanted: str | None) -> list[PlannedChapter]:
    """Pick the chapters that `wanted` names, as in "2-5,7" or "3-"."""
    if wanted is None:
        return list(chapters)
    numbers: set[int] = set()
    for piece in wanted.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:([-\u2013])\s*([0-9]{1,9})?\s*)?", piece)
        if not found:
            raise RequestError(f"cannot read the chapters {quoted(wanted)}. Write them as in 2-5,7.")
        first = last = int(found[1])
        if found[2]:
            last = int(found[3] or len(chapters))
        if not 1 <= first <= last <= len(chapters):
            raise RequestError(f"the book has no chapters {piece.strip()}. It has 1 to {len(chapters)}; see --list.")
        numbers.update(range(first, last + 1))
    return [chapter for chapter in chapters if chapter.number in numbers]


@dataclass(frozen=True)
class _Gap:
    """A silence that the book's structure calls for. Where several meet, only the longest is made."""

    seconds: float  # at speed 1


class _Planner:
    """A voice lasts until the next, from chapter to chapter. An emotion ends with its chapter."""

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._voice = ""
        self._last_chunk = ""  # whose emotion goes on

    def items(self, chapter: Sequence[Block]) -> Iterator[Part | Pause]:
        """Yield the chapter's parts, with a pause between each two. Pauses in the text replace the gaps."""
        self._last_chunk = ""
        gap_s = 0.0
        asked_s: list[float] = []
        is_first = True
        for item in self._parts_and_silences(chapter):
            if isinstance(item, Pause):
                asked_s.append(item.seconds)
            elif isinstance(item, _Gap):
                gap_s = max(gap_s, item.seconds)
            else:
                if is_first:
                    gap_s = CHAPTER_START_S
                yield Pause(sum(asked_s) if asked_s else gap_s / self._speed)
                yield item
                gap_s, asked_s, is_first = 0.0, [], False
        yield Pause(max(sum(asked_s), CHAPTER_END_S / self._speed))

    def _parts_and_silences(self, chapter: Sequence[Block]) -> Iterator[Part | Pause | _Gap]:
        last_kind = None
        for block in chapter:
            starts_the_notes = block.kind == "note" and last_kind != "note"
            if block.kind == "scene_break" or starts_the_notes:
                yield _Gap(SCENE_BREAK_S)
            elif block.kind == "heading":
                yield _Gap(BEFORE_HEADING_S)
            form = Prose if block.is_prose else Parsed
            for text, after in block.stretches():
                yield from self._parts(text.strip(), form, ends_in_a_pause=isinstance(after, Pause))
                if isinstance(after, VoiceChange):
                    self._voice, self._last_chunk = after.voice, ""
                elif after:
                    yield after
            yield _Gap(AFTER_HEADING_S if block.kind == "heading" else PARAGRAPH_S)
            last_kind = block.kind

    def _parts(self, text: str, form: type[Prose], *, ends_in_a_pause: bool) -> Iterator[Part | _Gap]:
        chunks = [source.join(chunk).strip() for chunk in splitting.pack(splitting.sentences(text))]
        for number, chunk in enumerate(chunks, 1):
            if number < len(chunks) or ends_in_a_pause:
                chunk = splitting.ensure_end_punctuation(chunk, ",")
            chunk = self._last_chunk = with_emotion_of(self._last_chunk, chunk)
            if any(has_words(block.text) for block in read_section(form(chunk))):
                yield Part(form(chunk), self._voice)
                yield _Gap(CLAUSE_S if chunk.endswith((",", ";")) else SENTENCE_S)
