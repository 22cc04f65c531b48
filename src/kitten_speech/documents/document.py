"""What is read from a file, whatever its format."""

import bisect
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import regex

from kitten_speech.documents.edition import Edition
from kitten_speech.text import source
from kitten_speech.text.blocks import Block, Kind
from kitten_speech.text.omission import Omission
from kitten_speech.text.parse.markup import read_tags

NOTE_ON_CHARS = 200
_SOFT_HYPHEN = regex.compile("\u00ad")
_ORNAMENT = regex.compile(r"[\s\p{S}*#~_\u00a7\u00b7\u2022\u2042\u2013\u2014-]+")
_ENDS_A_SENTENCE = regex.compile(r"[.!?:\u2026\u3002\uff01\uff1f][\p{Pe}\p{Pf}\u201c\u00ab\"'_* ]*$")
LEADER = regex.compile(  # a row of dots or dashes
    r" ?(?:[.\u00b7\u2024]{4,}+|_{4,}+|-{4,}+|\u2026{2,}+\.*+|(?:[.\u00b7] ){3,}+(?:\.(?!\d))?|(?<= )\.{3}(?= ))"
)
_LEADER_AND_A_VALUE = regex.compile(rf"{LEADER.pattern}(*SKIP) ?(?=\S{{0,4}} ?\d)")
_LEADER_AND_A_LAST_VALUE = regex.compile(
    rf"(?<=\w\W?){LEADER.pattern}(*SKIP)(?: ?\S{{0,4}} ?\d\S*+(?: \w++)?|(?<=[._ -]{{7}}) ?\w[^.]{{0,30}})$"
)
CONTENTS_HEADING = regex.compile(
    r"(?i)(?:(?:table of )?contents|inhalt|inhaltsverzeichnis|table des mati\u00e8res|sommaire|[i\u00ed]ndice"
    r"|sum\u00e1rio|inhoud|\u043e\u0433\u043b\u0430\u0432\u043b\u0435\u043d\u0438\u0435|\u76ee[\u5f55\u9304\u6b21])[.:]?"
)
NOTES_HEADING = regex.compile(r"(?i)(?:(?:end|foot)?notes|notas|anmerkungen|fu\u00dfnoten)[.:]?")
_NUMBERING = regex.compile(r"^(?:(?:chapter|part|section|appendix) \w+|[\d.]+|[ivxlc]+\.)\W+")


@dataclass(frozen=True)
class ContentsEntry:
    title: str
    level: int
    block: int  # the number of its first block


class PageText(NamedTuple):
    """The text of one of an EPUB's files, without its markup."""

    name: str
    offset: int  # the place of its first character, as `places` counts
    text: str


@dataclass
class Document:
    blocks: list[Block]
    contents: list[ContentsEntry] = field(default_factory=list)  # its own table of contents
    title: str = ""
    author: str = ""
    language: str = ""  # the tag that the file gives itself
    cover: bytes | None = None
    cover_name: str = ""  # of its file in an EPUB
    edition: Edition = field(default_factory=Edition)
    pages: list[PageText] = field(default_factory=list)  # only an EPUB has them
    warnings: list[str] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    is_a_book: bool = False  # by its format

    def remove(self, numbers: Container[int], *, entries_at: Container[int]) -> None:
        """Remove blocks, and the entries of the contents at some of them. The others move on to the next block."""
        kept = [number for number in range(len(self.blocks)) if number not in numbers]
        entries = [entry for entry in self.contents if entry.block not in entries_at]
        self.contents = [replace(entry, block=bisect.bisect_left(kept, entry.block)) for entry in entries]
        self.blocks = [self.blocks[number] for number in kept]


def prose_block(text: str, kind: Kind = "paragraph", level: int = 0) -> Block | None:
    """Make a block of a paragraph as its author typed it, in any format but Markdown."""
    line = source.single_spaced(source.sub(_SOFT_HYPHEN, "", text)).strip()
    return tidied(Block(kind, read_tags(line), level, is_prose=True))


def tidied(block: Block) -> Block | None:
    """Take a line of asterisks or other ornaments for a scene break, and anything else without a word for nothing."""
    if any(map(str.isalnum, block.text)) or source.typed_spans(block.text):
        text = source.sub(_LEADER_AND_A_VALUE, ", ", block.text)
        return replace(block, text=text[2:] if text.startswith(", ") else text)
    return Block("scene_break") if block.kind == "scene_break" or _ORNAMENT.fullmatch(block.text) else None


def as_a_note(blocks: Sequence[Block], note_on: str) -> list[Block]:
    """Make one note of these blocks. `note_on` is the text before its mark."""
    notes = [replace(block, kind="note", level=0) for block in blocks if block.text]
    return [replace(first, note_on=str(note_on)[-NOTE_ON_CHARS:]) for first in notes[:1]] + notes[1:]


def text_length(blocks: Iterable[Block]) -> int:
    return sum(len(block.text) for block in blocks)


def ends_a_sentence(text: str) -> bool:
    return _ENDS_A_SENTENCE.search(text[-20:]) is not None


def has_a_leader(text: str) -> bool:
    """Tell whether a row of dots leads to a value at the line's end, as in a price list."""
    return _LEADER_AND_A_LAST_VALUE.search(text) is not None


def title_words(text: str) -> tuple[str, ...]:
    """Return the words by which a title is known again elsewhere: in any case, and without its numbering."""
    text = text.casefold()
    return tuple(regex.findall(r"\w+", _NUMBERING.sub("", text)) or regex.findall(r"\w+", text))


def join_verse(lines: Sequence[str]) -> str:
    """Join lines. Where all start with a capital, as in a poem, one that ends in a word gets a comma to pause at."""
    lines = [line.strip() for line in lines if line.strip()]
    if not all(regex.match(r"\W?\p{Lu}", line) for line in lines):
        return source.join(lines, " ")
    paused = [line + "," if line[-1].isalnum() else line for line in lines[:-1]]
    return source.join(paused + lines[-1:], " ")
