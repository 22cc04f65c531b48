"""The one form of a text: blocks of typed pieces. Markdown, HTML, SSML, our tags and every document become these.

A piece is a stretch of its block's `SourceText`, so it keeps its type and its place in the input through every cut.
"""

import html
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar

import regex

from kitten_speech.text import source
from kitten_speech.text.passage import Pause, VoiceChange

MASK = "\N{OBJECT REPLACEMENT CHARACTER}"  # neither a letter, a space nor a mark
_SQUARE_BRACKET, _ANGLE_BRACKET = regex.compile(r"[\[\]]"), regex.compile("[<>]")


@dataclass(frozen=True)
class Text:
    """Words. They may hold a formula, and Kitten TTS 2's events and emphasis."""


@dataclass(frozen=True)
class Emotion:
    """A tag that says how to speak from here on."""


@dataclass(frozen=True)
class Pronunciation:
    """Words for which the user has said how to speak them."""

    ipa: str = ""
    respelling: str = ""  # for a model that takes no IPA, if there are both
    say_as: str = ""  # the kind of SSML's say-as, which counts where there is neither
    format: str = ""  # of a date

    def markup(self, words: str) -> str:
        """Write it as a user would."""
        if self.ipa:
            return f"[{_SQUARE_BRACKET.sub('', words)}](/{self.ipa}/)"
        if words.lower() == self.respelling.lower():  # it has taken their place already
            return words
        words = _ANGLE_BRACKET.sub(" ", words)
        if self.respelling:
            return f'<sub alias="{html.escape(self.respelling)}">{words}</sub>'
        return f'<say-as interpret-as="{self.say_as}" format="{self.format}">{words}</say-as>'


Break = Pause | VoiceChange
Piece = Text | Pause | VoiceChange | Emotion | Pronunciation
Kind = Literal["paragraph", "heading", "scene_break", "note"]
# What a document's markup says that a block is part of.
Role = Literal[
    "imprint", "copyright", "index", "nonlinear", "pictures", "code", "tables", "notes", "title", "chapter heading"
]
P = TypeVar("P")


@dataclass(frozen=True)
class Block:
    """A paragraph, a heading, an item of a list or a row of a table."""

    kind: Kind
    text: str = ""  # on one line, with its pieces
    level: int = 0  # of a heading, from 1
    is_prose: bool = False  # it may still have the marks that people type in any format: *emphasis*, "1." or [3]
    roles: frozenset[Role] = frozenset()
    note_on: str | None = None  # in a note's first block, the text before its mark

    def stretches(self) -> Iterator[tuple[str, Break | None]]:
        """Yield each stretch of words, with the break that ends it."""
        done = 0
        for start, end, piece in source.typed_spans(self.text):
            if isinstance(piece, Break):
                yield self.text[done:start], piece
                done = end
        yield self.text[done:], None


def pieces(text: str) -> Iterator[tuple[str, Piece]]:
    """Yield the whole text piece by piece, each as it is written and with its type."""
    done = 0
    for start, end, piece in source.typed_spans(text):
        if start > done:
            yield text[done:start], Text()
        yield text[start:end], piece
        done = end
    if done < len(text):
        yield text[done:], Text()


def find(kind: type[P], text: str) -> list[tuple[int, int, P]]:
    """List the pieces of one type, each with its start and its end in the text."""
    return [(start, end, piece) for start, end, piece in source.typed_spans(text) if isinstance(piece, kind)]


def rewrite(kind: type[P], replacement: Callable[[str, P], str], text: str) -> str:
    """Replace each piece of one type. `replacement` is given its written form too."""
    if not find(kind, text):
        return text
    return source.join(replacement(each, piece) if isinstance(piece, kind) else each for each, piece in pieces(text))


def without(kind: type[P], text: str) -> str:
    """Put a space in the place of each piece of one type."""
    return rewrite(kind, lambda written, piece: " ", text)


def masked(text: str) -> str:
    """Return a plain text of the same length, in which a pattern can find only what is in the pieces of `Text`."""
    return _written_over(text, source.typed_spans(text), lambda written, piece: MASK * len(written))


def sub_in_text(pattern: regex.Pattern[str], replacement: Callable[[str], str], text: str) -> str:
    """Replace each match in the pieces of `Text`. The pattern sees the others masked."""
    parts, done = [], 0
    for found in pattern.finditer(masked(text)):
        parts += [text[done : found.start()], replacement(text[found.start() : found.end()])]
        done = found.end()
    return source.join([*parts, text[done:]]) if parts else text


def stripped(text: str, characters: str) -> str:
    """Do as `strip`, but take nothing from a piece that is not `Text`."""
    plain = masked(text)
    return text[len(plain) - len(plain.lstrip(characters)) : len(plain.rstrip(characters))]


def with_markup(text: str) -> str:
    """Write the pronunciations into the text, to show it or to store it."""
    return _written_over(text, find(Pronunciation, text), lambda words, piece: piece.markup(words))


def _written_over(text: str, spans: Iterable[tuple[int, int, P]], replacement: Callable[[str, P], str]) -> str:
    """Do as `rewrite`, but give a plain text, which is several times as fast."""
    text, parts, done = str(text), [], 0
    for start, end, piece in spans:
        parts += [text[done:start], replacement(text[start:end], piece)]
        done = end
    return "".join(parts) + text[done:]


def has_words(text: str) -> bool:
    """Tell whether there is anything to speak. An emotion alone is not, and <laugh> is."""
    return bool(find(Pronunciation, text)) or regex.search(r"[\p{L}\p{N}\u2713\u2717]", masked(text)) is not None


def last_emotion(text: str) -> str:
    """Return the tag of the emotion that is in force at the end of a text, and a space. Empty if there is none."""
    for start, end, _ in find(Emotion, text)[-1:]:
        return source.typed(str(text[start:end]), Emotion()) + " "
    return ""


def with_emotion_of(before: str, text: str) -> str:
    """Carry the emotion that is in force at the end of `before` over to `text`, unless that starts with its own."""
    has_its_own = any(start == 0 for start, _, _ in find(Emotion, text))
    return text if has_its_own else last_emotion(before) + text
