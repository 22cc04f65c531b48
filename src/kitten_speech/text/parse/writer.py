"""What the elements of HTML and SSML mean for speech, whether they stand in a Markdown text or in a document."""

from abc import ABC, abstractmethod

import regex

from kitten_speech.errors import RequestError, quoted
from kitten_speech.text import source
from kitten_speech.text.blocks import Block, Break, Pronunciation
from kitten_speech.text.parse import markup
from kitten_speech.text.parse.lists import Numbering
from kitten_speech.text.parse.raised import CONTEXT_CHARS
from kitten_speech.text.parse.repair import repair
from kitten_speech.text.parse.tags import Tag

_MAX_ANNOTATION_DEPTH = 8  # each level reads all its content again


class _Raised(source.SourceText):
    """Raised text, whose meaning is known once its whole block is."""


class BlockWriter(ABC):
    """Is given words and tags in their order, and gathers blocks. A subclass walks its format, and ends each block."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._parts: list[str] = []  # of the block under way
        self._heading_level = 0
        self._is_preformatted = False
        self._numberings: list[Numbering | None] = []  # of each open list
        self._label: list[str] = []  # an item's number, which waits for its words
        self._annotations: list[tuple[Tag, int]] = []  # open tags that change their content, and its first part

    @abstractmethod
    def _add_block(self, text: str) -> None:
        """Make a block of the text that `_parts` has come to, unless it is nothing."""

    @abstractmethod
    def _read_raised(self, before: str, content: str, after: str) -> str:
        """Return what to say for raised text, which is nothing for the mark of a note."""

    def _write(self, text: str) -> None:
        if self._label and text.strip():
            self._parts.insert(0, source.join(self._label))
            self._annotations = [(tag, start + 1) for tag, start in self._annotations]
            self._label = []
        if any(isinstance(piece, Break) for _, _, piece in source.typed_spans(text)):
            self._annotations = []  # none reaches across a break
        self._parts.append(text)

    def _open(self, tag: Tag) -> None:
        match tag.name:
            case "pre":
                self._is_preformatted = True
            case "ol" | "ul":
                self._numberings.append(Numbering.of(tag))
            case "li" if self._numberings and (numbering := self._numberings[-1]):
                self._label += [source.in_place_of(tag.written, numbering.label(tag)), ", "]
            case "break" if pause := markup.pause_of(tag.get("time")):
                self._write(" " + source.typed(tag.written or f"[pause:{tag.get('time')}]", pause) + " ")
            case "break" if tag.get("strength") != "none":
                self._parts.append(", ")
            case "sub" | "sup" | "phoneme" | "say-as" if len(self._annotations) < _MAX_ANNOTATION_DEPTH:
                self._annotations.append((tag, len(self._parts)))
            case name if name in markup.EVENTS and tag.is_empty:
                self._write(f" <{name}> ")

    def _close(self, name: str) -> None:
        if self._annotations and self._annotations[-1][0].name == name:
            self._annotate(*self._annotations.pop())
        elif name == "li":
            self._parts += self._label  # "1984." alone on a line
            self._label = []
            self._end_block()
        elif name in ("ol", "ul"):
            del self._numberings[-1:]
        elif name == "pre":
            self._is_preformatted = False

    def _annotate(self, tag: Tag, start: int) -> None:
        """Replace the parts from `start` on, which are the tag's content, with how they are to be said."""
        content = source.join("^" + part if isinstance(part, _Raised) else part for part in self._parts[start:])
        del self._parts[start:]
        if tag.name != "sup":
            self._write(_pronounced(tag, content))
        elif self._parts and isinstance(self._parts[-1], _Raised) and len(self._parts[-1]) < CONTEXT_CHARS:
            self._parts[-1] = _Raised(self._parts[-1] + content)  # an editor may split it, as it does any run
        else:
            self._parts.append(_Raised(content))

    def _end_block(self) -> None:
        said: list[str] = []
        before = ""
        for number, part in enumerate(self._parts):
            if isinstance(part, _Raised) and part.strip():
                after = "".join(each[:CONTEXT_CHARS] for each in self._parts[number + 1 : number + 6])
                part = self._read_raised(before, part, after) + (" " if part[-1].isspace() else "")
            said.append(part)
            before = (before + str(part))[-CONTEXT_CHARS:]
        self._add_block(source.join(said))
        self._parts, self._annotations = [], []


def _pronounced(tag: Tag, content: str) -> str:
    """Return what a `sub`, a `phoneme` or a `say-as` leaves in its block."""
    written = source.single_spaced(markup.with_bare_formulas(content)).strip()
    fits = 0 < len(written) <= markup.MAX_ANNOTATED_CHARS
    if tag.name == "sub" and "alias" in tag.attributes:
        alias = repair(tag.get("alias"))
        if fits and 0 < len(alias) <= markup.MAX_ANNOTATED_CHARS:
            return source.typed(written, Pronunciation(respelling=alias))
        return source.in_place_of(content, alias)
    if tag.name == "phoneme":
        if tag.get("alphabet").lower() not in ("", "ipa"):
            raise RequestError(f"the phoneme alphabet {quoted(tag.get('alphabet'))} is not offered. Allowed: ipa.")
        ipa = markup.tidy_ipa(repair(tag.get("ph")))
        if fits and 0 < len(ipa) <= markup.MAX_ANNOTATED_CHARS:
            return source.typed(written, Pronunciation(ipa))
    if tag.name == "say-as" and fits:
        kind, format = (regex.sub(r"[^\w-]", "", tag.get(name))[:30].lower() for name in ("interpret-as", "format"))
        return source.typed(written, Pronunciation(say_as=kind, format=format))
    return content
