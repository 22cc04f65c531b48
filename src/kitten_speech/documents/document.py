"""What is read from a file, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import regex

from kitten_speech.text import markup
from kitten_speech.text.omission import Omission

Kind = Literal["paragraph", "heading", "scene_break", "note"]
_ORNAMENT = regex.compile(r"[\s\p{S}*#~_\u00a7\u00b7\u2022\u2042\u2013\u2014-]+")
_ENDS_A_SENTENCE = regex.compile(r"[.!?:\u2026\u3002\uff01\uff1f][\p{Pe}\p{Pf}\u201c\u00ab\"'_* ]*$")
_TAKES_A_POWER = regex.compile(r"(?:^|\W)(?:\d{1,3}|[b-zA-HJ-Z]|[cdkm]m|mc|ft|mi)$")
_LOOKS_LIKE_MARKUP = regex.compile(r"<(?=[\w/!?|])|&(?=#?\w+;)|^[`~](?=[`~]{2})")  # a tag, an entity or a fence
_OUR_MARKUP = regex.compile("|".join(f"(?:{each.pattern})" for each in (markup.TAG, markup.RESPELLING, markup.SAY_AS)))


@dataclass(frozen=True)
class Block:
    kind: Kind
    text: str = ""  # on one line. It may hold the tags of `text.markup`
    level: int = 0  # of a heading, from 1


@dataclass(frozen=True)
class ContentsEntry:
    title: str
    level: int
    block: int  # the number of its first block


@dataclass
class Document:
    blocks: list[Block]
    contents: list[ContentsEntry] = field(default_factory=list)  # its own table of contents
    title: str = ""
    author: str = ""
    cover: bytes | None = None
    warnings: list[str] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)


def text_block(text: str, kind: Kind = "paragraph", level: int = 0) -> Block | None:
    """A line of asterisks or other ornaments is a scene break. Anything else without a word is nothing."""
    text = " ".join(text.replace("\u00ad", "").split())  # without soft hyphens
    if any(map(str.isalnum, text)):
        return Block(kind, text, level)
    return Block("scene_break") if _ORNAMENT.fullmatch(text) else None


def ends_a_sentence(text: str) -> bool:
    return _ENDS_A_SENTENCE.search(text[-20:]) is not None


def is_a_power(before: str, raised: str) -> bool:
    """A power follows a short number or a symbol, as in 10 or km. A note's mark follows a word, a year or a stop."""
    return raised.isalnum() and _TAKES_A_POWER.search(before) is not None


def join_verse(lines: Sequence[str]) -> str:
    """Where every line starts with a capital, as in a poem, one that ends in a word gets a comma to pause at."""
    lines = [line.strip() for line in lines if line.strip()]
    if not all(regex.match(r"\W?\p{Lu}", line) for line in lines):
        return " ".join(lines)
    paused = [f"{line}," if line[-1].isalnum() else line for line in lines[:-1]]
    return " ".join(paused + lines[-1:])


def as_input(text: str) -> str:
    """A block's text for a request, whose input is read as Markdown and HTML. What only looks like a tag stays text."""
    ours = [found.span() for pattern in (_OUR_MARKUP, markup.PAUSE, markup.FORMULA) for found in pattern.finditer(text)]

    def escaped(found: regex.Match[str]) -> str:
        is_ours = any(start <= found.start() < end for start, end in ours)
        return found[0] if is_ours else f"&#{ord(found[0])};"

    return _LOOKS_LIKE_MARKUP.sub(escaped, text)
