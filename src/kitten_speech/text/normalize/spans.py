"""Cuts a sentence into typed spans, each of which knows its place in the source and how it is said.

A reader looks at one place in a text. It returns the span of its type that starts there, or None. Readers call one
another, so that a range of amounts needs no rule for each kind of amount.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import regex

from kitten_speech.text import source

# Readers are tried where one of these starts.
_TOKEN = regex.compile(r"[0-9]+|[\p{L}\p{M}--\p{Greek}]+|\p{Greek}+|\S", regex.VERSION1)
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"


class Value(Protocol):
    def words(self) -> str:
        """Return what is said."""


V_co = TypeVar("V_co", bound=Value, covariant=True)


@dataclass(frozen=True)
class Span(Generic[V_co]):
    start: int
    end: int
    value: V_co


Reader = Callable[[str, int], Span[Value] | None]


@dataclass(frozen=True)
class Words:
    """Something with a fixed reading, such as an abbreviation or a symbol."""

    spoken: str

    def words(self) -> str:
        return self.spoken


@dataclass(frozen=True)
class Markup:
    """Passes to the model as it is written."""

    written: str

    def words(self) -> str:
        return self.written


@functools.cache
def compiled(pattern: str) -> regex.Pattern[str]:
    """Compile a pattern at its first use: all together would hold up the first sentence."""
    return regex.compile(pattern)


def match(pattern: str, text: str, at: int) -> regex.Match[str] | None:
    return compiled(pattern).match(text, at)


def preceded_by(pattern: str, text: str, at: int) -> bool:
    return match(f"(?<={pattern})", text, at) is not None


def followed_by(pattern: str, text: str, at: int) -> bool:
    return match(pattern, text, at) is not None


def any_of(words: Iterable[str]) -> str:
    """Make a pattern for these words, which prefers the longest."""
    return f"(?:{'|'.join(map(regex.escape, sorted(words, key=len, reverse=True)))})"


def first_span(readers: Sequence[Reader], text: str, at: int) -> Span[Value] | None:
    for reader in readers:
        if span := reader(text, at):
            return span
    return None


def scan(reader: Reader, text: str, start: int, end: int) -> Iterator[Span[Value]]:
    """Yield the spans between `start` and `end`. What lies between them is plain words and sentence marks."""
    text = text[:end]
    while token := _TOKEN.search(text, start):
        span = reader(text, token.start())
        if span:
            yield span
        start = span.end if span else token.end()


def say(text: str, spans: Iterable[Span[Value]]) -> str:
    """Put each span's words in its place, set apart from the words beside them."""
    parts = []
    done = 0
    words_end = -1
    for span in spans:
        words = span.value.words()
        if not isinstance(span.value, Markup):
            follows_words = span.start == words_end or preceded_by(r"[\w,.:;!?]|\)\)\)", text, span.start)
            precedes_words = followed_by(r"[\"\u201c]?\w|'[0-9]|\(\(\(", text, span.end)
            if follows_words and not followed_by(_UNSPACED, words, 0):
                words = f" {words}"
            if precedes_words and not preceded_by(_UNSPACED, words, len(words)):
                words = f"{words} "
            words_end = span.end
        parts += [text[done : span.start], words]
        done = span.end
    return source.join([*parts, text[done:]])
