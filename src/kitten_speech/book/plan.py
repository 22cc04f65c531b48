"""A book as the parts that are spoken one by one, and the pauses between them.

A part is one chunk of one paragraph, in one voice. It is named after its text, so a change elsewhere leaves it alone.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import regex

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
PREVIEW_S = 60
_ENDS_A_CLAUSE = regex.compile(rf"[,;\u3001\uff0c] ?{splitting.CLOSERS}$")
_GOES_ON = regex.compile(r"\W*+\p{Ll}")


@dataclass(frozen=True)
class Pauses:
    """The silences that the user has set, in seconds at speed 1."""

    paragraph: float | None = None
    heading: float | None = None
    scene: float | None = None
    chapter: float | None = None
    sentence: float | None = None


@dataclass(frozen=True)
class Part:
    input: str  # of its request
    voice: str  # that a [voice:NAME] has chosen, or "" for the book's own
    places: Sequence[tuple[int, int]] = field(default=(), compare=False)  # of its words in a read-along book

    @property
    def id(self) -> str:
        """Name the part. Its first words let the user find its file."""
        words = "-".join(regex.findall(r"[a-z0-9]+", stored_form(self.input)[:40].lower()))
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
        return sum(_expected_seconds(item, speed) for item in self.items)


def _expected_seconds(item: Part | Pause, speed: float) -> float:
    return item.seconds if isinstance(item, Pause) else splitting.length(item.input) / CHARS_PER_SECOND / speed


def plan(
    chapters: Sequence[Chapter], speed: float, pauses: Pauses | None = None, *, by_sentence: bool = False
) -> list[PlannedChapter]:
    """Plan the chapters. With `by_sentence` no part has more than a sentence, so each sentence's time is exact."""
    planner = _Planner(speed, pauses or Pauses(), by_sentence)
    return [PlannedChapter(each.number, each.title, list(planner.items(each.blocks))) for each in chapters]


def first_minute(chapters: Sequence[PlannedChapter], speed: float) -> list[PlannedChapter]:
    """Cut the chapters after the part that ends nearest to a minute."""
    kept: list[PlannedChapter] = []
    seconds, has_speech = 0.0, False
    for chapter in chapters:
        for at, item in enumerate(chapter.items):
            length = _expected_seconds(item, speed)
            if isinstance(item, Part) and has_speech and seconds + length / 2 > PREVIEW_S:
                last = replace(chapter, items=chapter.items[:at])
                return [*kept, last] if last.parts else kept
            seconds, has_speech = seconds + length, has_speech or isinstance(item, Part)
        kept.append(chapter)
    return kept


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
        found = regex.fullmatch(r"\s*([0-9]{1,9})\s*(?:([-\u2013])\s*([0-9]{1,9})?\s*)?", piece)
        if not found:
            raise RequestError(f"cannot read the chapters {quoted(wanted)}. Write them as in 2-5,7.")
        first = last = int(found[1])
        if found[2]:
            last = int(found[3] or len(chapters))
        if not 1 <= first <= last <= len(chapters):
            raise RequestError(f"the book has no chapters {piece.strip()}. It has 1 to {len(chapters)}; see --list.")
        numbers.update(range(first, last + 1))
    return [chapter for chapter in chapters if chapter.number in numbers]


class _Gap(NamedTuple):
    """A silence that the book's structure calls for. Where several meet, only that of the highest rank is made."""

    rank: int
    seconds: float  # at speed 1


class _Planner:
    """A voice lasts until the next, from chapter to chapter. An emotion ends with its chapter."""

    def __init__(self, speed: float, pauses: Pauses, by_sentence: bool) -> None:
        paragraph_s = PARAGRAPH_S if pauses.paragraph is None else pauses.paragraph

        def seconds(chosen: float | None, default: float) -> float:
            return max(default, paragraph_s) if chosen is None else chosen

        self._paragraph = _Gap(1, paragraph_s)
        self._before_heading = _Gap(2, seconds(pauses.heading, BEFORE_HEADING_S))
        self._after_heading = _Gap(2, seconds(pauses.heading, AFTER_HEADING_S))
        self._scene_break = _Gap(3, seconds(pauses.scene, SCENE_BREAK_S))
        self._chapter_end_s = seconds(pauses.chapter, CHAPTER_END_S)
        self._sentence_s = SENTENCE_S if pauses.sentence is None else pauses.sentence
        self._speed = speed
        self._by_sentence = by_sentence
        self._voice = ""
        self._last_chunk = ""  # whose emotion goes on

    def items(self, chapter: Sequence[Block]) -> Iterator[Part | Pause]:
        """Yield the chapter's parts, with a pause between each two. Pauses in the text replace the gaps."""
        self._last_chunk = ""
        gap = no_gap = _Gap(0, 0.0)
        asked_s: list[float] = []
        is_first = True
        for item in self._parts_and_silences(chapter):
            if isinstance(item, Pause):
                asked_s.append(item.seconds)
            elif isinstance(item, _Gap):
                gap = max(gap, item)
            else:
                gap_s = CHAPTER_START_S if is_first else gap.seconds
                yield Pause(sum(asked_s) if asked_s else gap_s / self._speed)
                yield item
                gap, asked_s, is_first = no_gap, [], False
        yield Pause(max(sum(asked_s), self._chapter_end_s / self._speed))

    def _parts_and_silences(self, chapter: Sequence[Block]) -> Iterator[Part | Pause | _Gap]:
        last_kind = None
        for block in chapter:
            starts_the_notes = block.kind == "note" and last_kind != "note"
            if block.kind == "scene_break" or starts_the_notes:
                yield self._scene_break
            elif block.kind == "heading":
                yield self._before_heading
            form = Prose if block.is_prose else Parsed
            for text, after in block.stretches():
                yield from self._parts(text.strip(), form, ends_in_a_pause=isinstance(after, Pause))
                if isinstance(after, VoiceChange):
                    self._voice, self._last_chunk = after.voice, ""
                elif after:
                    yield after
            yield self._after_heading if block.kind == "heading" else self._paragraph
            last_kind = block.kind

    def _parts(self, text: str, form: type[Prose], *, ends_in_a_pause: bool) -> Iterator[Part | _Gap]:
        units = splitting.sentences(text)
        groups = _whole_sentences(units) if self._by_sentence else [units]
        chunks = [source.join(chunk).strip() for group in groups for chunk in splitting.pack(group)]
        for number, chunk in enumerate(chunks, 1):
            if number < len(chunks) or ends_in_a_pause:
                chunk = splitting.ensure_end_punctuation(chunk, ",")
            chunk = self._last_chunk = with_emotion_of(self._last_chunk, chunk)
            if any(has_words(block.text) for block in read_section(form(chunk))):
                yield Part(form(chunk, runs=()), self._voice, source.places(chunk) if self._by_sentence else ())
                yield _Gap(0, CLAUSE_S if _ENDS_A_CLAUSE.search(chunk) else self._sentence_s)


def _whole_sentences(units: Sequence[str]) -> list[list[str]]:
    """Keep together what only seems to be two sentences, as in: "Stop!" he said."""
    groups: list[list[str]] = []
    for unit in units:
        if groups and (_GOES_ON.match(unit) or not has_words(unit) or not has_words(groups[-1][-1])):
            groups[-1].append(unit)
        else:
            groups.append([unit])
    return groups
