"""Cuts a document into chapters: by its own table of contents, or else by its headings."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex

from kitten_speech.documents.document import Block, ContentsEntry, Document
from kitten_speech.text import markup

_NUMBER_WORDS = """
    one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen
    nineteen twenty thirty forty fifty sixty seventy eighty ninety first second third fourth fifth sixth last
"""
_NUMBER_WORD = "|".join(_NUMBER_WORDS.split())
_NUMBER = rf"(?:\d+|[IVXLC]+|(?i:(?:the )?(?:{_NUMBER_WORD})(?:[- ](?:{_NUMBER_WORD}))?))\b"
_CHAPTER_WORDS = "chapter|chapitre|kapitel|cap\u00edtulo|capitolo|hoofdstuk|\u0433\u043b\u0430\u0432\u0430|letter|stave"
_TITLE = r"(?:\.?|\s*[.:\u2013\u2014-]\s*\S.*|\s+\p{Lu}.*(?<![.,;]))"  # but not "Chapter 3 says that it was."
CHAPTER = regex.compile(
    rf"(?=\p{{Lu}})(?i:(?:{_CHAPTER_WORDS}) )(?:{_NUMBER}){_TITLE}"
    r"|(?=\p{Lu})(?i:prologue|epilogue|preface|foreword|afterword|introduction)(?:\.?|\s*[:\u2013\u2014]\s*\S.*)"
    r"|[IVXL]{2,}\.?|[IVX]\.|\u7b2c.{1,6}[\u7ae0\u56de].*"
)
PART = regex.compile(rf"(?=\p{{Lu}})(?i:(?:part|book|volume|act|partie|teil|parte) )(?:{_NUMBER}){_TITLE}")
MAX_HEADING_CHARS = 100


@dataclass(frozen=True)
class Chapter:
    number: int
    title: str
    blocks: Sequence[Block]  # its notes come last


def chapters_of(document: Document) -> list[Chapter]:
    """A title page or a part's title, which has no text of its own, is spoken at the start of the next chapter."""
    blocks = _with_plain_headings(document.blocks)
    starts = _chapter_starts(document.contents, blocks)
    if len(starts) < 2:  # converters often write contents with nothing but the start
        headings = [ContentsEntry(each.text, each.level, at) for at, each in enumerate(blocks) if each.level]
        starts = max(starts, _chapter_starts(headings, blocks), key=len)
    if not starts or starts[0].block > 0:
        starts.insert(0, ContentsEntry(document.title or "Opening", 1, 0))

    ends = [*(start.block for start in starts[1:]), len(blocks)]
    chapters: list[Chapter] = []
    waiting: list[Block] = []
    for start, end in zip(starts, ends, strict=True):
        waiting += blocks[start.block : end]
        if _has_text(waiting) or (end == len(blocks) and any(block.text for block in waiting)):
            notes_last = sorted(waiting, key=lambda block: block.kind == "note")
            chapters.append(Chapter(len(chapters) + 1, plain_title(start.title), notes_last))
            waiting = []
    return chapters


def plain_title(text: str) -> str:
    return markup.without_markup(markup.as_written(markup.PAUSE.sub(" ", markup.VOICE.sub(" ", text))))


def looks_like_a_heading(line: str) -> bool:
    return len(line) <= MAX_HEADING_CHARS and bool(CHAPTER.fullmatch(line) or PART.fullmatch(line))


def _with_plain_headings(blocks: Sequence[Block]) -> list[Block]:
    """Many authors type "Chapter 1" as a paragraph. That counts where a document marks no more than its title."""
    if sum(block.kind == "heading" for block in blocks) > 1:
        return list(blocks)
    return [
        replace(block, kind="heading", level=7 if PART.fullmatch(block.text) else 8)
        if block.kind == "paragraph" and looks_like_a_heading(block.text)
        else block
        for block in blocks
    ]


def _chapter_starts(entries: Sequence[ContentsEntry], blocks: Sequence[Block]) -> list[ContentsEntry]:
    """The entries down to the level of chapters, in the order of the text."""
    entries = sorted(entries, key=lambda entry: entry.block)
    levels = sorted({entry.level for entry in entries})
    deepest = next((level for level in levels[:-1] if not _holds_chapters(entries, level, blocks)), None)
    chosen = [entry for entry in entries if deepest is None or entry.level <= deepest]
    return list({entry.block: entry for entry in chosen}.values())


def _holds_chapters(entries: Sequence[ContentsEntry], level: int, blocks: Sequence[Block]) -> bool:
    """Whether this level has the book's title or its parts, and not chapters with sections under them."""
    pairs = [(one, two) for one, two in itertools.pairwise(entries) if one.level == level and two.level > level]
    if not pairs:
        return all(entry.level > level for entry in entries[1:])
    if any(CHAPTER.fullmatch(child.title) or PART.fullmatch(parent.title) for parent, child in pairs):
        return not all(CHAPTER.fullmatch(parent.title) for parent, _ in pairs)
    if sum(entry.level == level for entry in entries) == 1:
        return True
    have_no_text = not any(_has_text(blocks[parent.block : child.block]) for parent, child in pairs)
    return have_no_text and not any(CHAPTER.fullmatch(parent.title) for parent, _ in pairs)


def _has_text(blocks: Sequence[Block]) -> bool:
    return any(block.kind in ("paragraph", "note") for block in blocks)
