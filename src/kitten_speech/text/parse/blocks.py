"""From Markdown, HTML, SSML or plain text to blocks of words: paragraphs, headings, list items and table rows."""

import html
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import regex

from kitten_speech.errors import RequestError, quoted
from kitten_speech.text import source
from kitten_speech.text.normalize.spans import compiled, followed_by
from kitten_speech.text.omission import Omission, OnOmission, ignore_omission
from kitten_speech.text.parse import citations, markdown, markup
from kitten_speech.text.parse.hidden_kinds import STRUCK
from kitten_speech.text.parse.prose import Prose
from kitten_speech.text.parse.repair import repair
from kitten_speech.text.parse.tags import BLOCK_TAGS, INLINE_TAGS, Tag
from kitten_speech.text.parse.ticks import with_plain_ticks
from kitten_speech.text.passage import Pause, VoiceChange

if TYPE_CHECKING:
    from markdown_it.token import Token

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\u3000-\u303f\uff00-\uff65]"
_HARD_WRAP = rf"(?<={_UNSPACED})\n(?={_UNSPACED})|(?<=\w-)\n(?=\w)"
_TAKES_A_POWER = r"(?:\d|\b\p{L}{1,2}|\))$"
_NAMES_A_LANGUAGE = r"[A-Za-z][\w+#./:-]*+(?<!\.)$|.*[={]"  # after the marks that open a fence
_MAX_ANNOTATION_DEPTH = 8  # each level reads all its content again
_CONTEXT_CHARS = 40  # before a raised number, which show what it is


Break = Pause | VoiceChange
Piece = str | Break  # words, which may hold the inline forms of `markup`, or what parts them


@dataclass(frozen=True)
class Block:
    """Its words, and the tags of its breaks, know their places in the input."""

    pieces: Sequence[Piece]  # words and breaks in turn. Words come first and last, and may be empty
    heading_level: int = 0  # 0 if it is no heading
    is_rule: bool = False  # a line across the page, which has no words

    @property
    def text(self) -> str:
        return "".join(piece if isinstance(piece, str) else piece.written for piece in self.pieces)

    def stretches(self) -> Iterator[tuple[str, Break | None]]:
        """Yield each stretch of words, with the break that ends it."""
        words = (piece for piece in self.pieces if isinstance(piece, str))
        return itertools.zip_longest(words, (piece for piece in self.pieces if not isinstance(piece, str)))


def blocks(text: str, on_omission: OnOmission = ignore_omission) -> Iterator[Block]:
    """Parse a text that has passed the filter of `hidden`. The first block does not wait for the last."""
    is_prose = isinstance(text, Prose)
    text = repair(with_plain_ticks(text, on_omission), on_omission)
    writer = _Writer(set(regex.findall(r"</([\w:.-]+)", text.lower())), on_omission)
    for token in markdown.parse(text, is_prose=is_prose):
        writer.add_block_token(token)
        yield from writer.blocks
        writer.blocks.clear()
    writer.end_block()
    yield from writer.blocks


def split_at_breaks(text: str) -> Block:
    """Find the breaks in a line of a document, whose reader has dealt with its format."""
    words = source.split(markup.BREAK, text)
    breaks = [markup.as_break(found[0]) for found in markup.BREAK.finditer(text)]
    return Block([*itertools.chain.from_iterable(zip(words, breaks, strict=False)), words[-1]])


def _on_one_line(words: str) -> str:
    line = source.single_spaced(source.sub(compiled(_HARD_WRAP), "", words))
    return source.sub(markup.EMPHASIS, lambda found: "(((" + source.group(found, 1).strip() + ")))", line)


class _Writer:
    def __init__(self, closed: set[str], on_omission: OnOmission) -> None:
        """`closed` has the names of the text's closing tags."""
        self.blocks: list[Block] = []
        self._heading_level = 0
        self._closed = closed
        self._on_omission = on_omission
        self._pieces: list[Piece] = []  # of the block under way, up to its last break
        self._parts: list[str] = []  # of its words since then
        self._numbers: list[int | None] = []  # the next item's, for each open list
        self._written_number = ""  # of the last item in Markdown
        self._label: list[str] = []  # an item's number, which waits for its words
        self._annotations: list[tuple[Tag, int]] = []  # open tags that change their content, and its first part
        self._in_pre = False

    def end_block(self) -> None:
        words = self._take_words().rstrip(" ,")
        if words or self._pieces:
            self.blocks.append(Block([*self._pieces, words], self._heading_level))
        self._pieces = []

    def _add_break(self, tag: str) -> None:
        self._write_label()
        self._pieces += [self._take_words(), markup.as_break(tag)]

    def _take_words(self) -> str:
        words = _on_one_line(source.join(self._parts))
        self._parts, self._annotations = [], []
        return words if self._pieces else words.lstrip(" ,")

    def add_block_token(self, token: "Token") -> None:
        match token.type:
            case "inline":
                self._add_inline(token.children or [])
                self.end_block()
            case "heading_open":
                self._heading_level = int(token.tag[1])
            case "heading_close":
                self._heading_level = 0
            case "hr":
                self.blocks.append(Block([], is_rule=True))
            case "fence":
                if not followed_by(_NAMES_A_LANGUAGE, token.info.strip(), 0):
                    self._write_code(token.info)
                for line in source.split(compiled(r"\n"), token.content):
                    self.end_block()
                    self._write_code(line)
                self.end_block()
            case "ordered_list_open":
                self._numbers.append(int(token.attrs.get("start", 1)))
            case "bullet_list_open":
                self._numbers.append(None)
            case "ordered_list_close" | "bullet_list_close":
                del self._numbers[-1:]
            case "list_item_open":
                # Markdown renumbers a list, but "1969." is a year. Only a number that repeats is counted on.
                self._start_item("" if token.info == self._written_number else token.info, token.info)
                self._written_number = token.info or self._written_number
            case "list_item_close":
                self._end_item()

    def _add_inline(self, tokens: Sequence["Token"]) -> None:
        tokens = list(self._without_struck(tokens))
        for index, token in enumerate(tokens):
            match token.type:
                case "citation":
                    self._on_omission(Omission(token.content, citations.CITATION))
                    self._parts.append(" " if _neighbour(tokens, index, 1).isalnum() else "")
                case "link_open" if token.markup != "autolink":
                    self._on_omission(Omission(str(token.attrs["href"]), "link's address"))
                case "text":
                    self._write_text(token.content)
                case "code_inline":
                    self._write_code(token.content)
                case "markup":
                    self._write(token.content)
                case "break":
                    self._add_break(token.content)
                case "softbreak" if not self._in_pre:
                    self._parts.append("\n")
                case "softbreak" | "hardbreak":
                    self.end_block()
                case "image":
                    self._parts.append(" ")
                    self._add_inline(token.children or [])
                    self._parts.append(" ")
                case "tag":
                    self._add_tag(token.content, _neighbour(tokens, index, -1), _neighbour(tokens, index, 1))

    def _without_struck(self, tokens: Sequence["Token"]) -> Iterator["Token"]:
        depth = 0
        struck = []
        for token in tokens:
            depth += token.type == "s_open"
            if depth:
                struck.append(token.content or token.markup or " ")
            else:
                yield token
            depth -= token.type == "s_close"
            if struck and not depth:
                self._on_omission(Omission("".join(struck), STRUCK))
                struck = []

    def _add_tag(self, written: str, before: str, after: str) -> None:
        tag = Tag.parse(written)
        if tag.is_text(self._closed, before, after):
            self._write_text(written)
        elif tag.is_closing:
            self._close(tag.name)
        else:
            self._open_tag(tag, written)
            if tag.is_empty and tag.name not in BLOCK_TAGS:
                self._close(tag.name)

    def _open_tag(self, tag: Tag, written: str) -> None:
        if tag.name in BLOCK_TAGS:
            self.end_block()
        elif tag.name not in INLINE_TAGS:
            self._parts.append(" ")
        match tag.name:
            case "pre":
                self._in_pre = True
            case "ol":
                self._numbers.append(int(tag.get("start")[:9]) if tag.get("start").isdecimal() else 1)
            case "ul":
                self._numbers.append(None)
            case "li":
                self._start_item(tag.get("value"), written)
            case "img":
                self._write_text(_description_in(written, tag.get("alt")) + " ")
            case "break" if tag.get("strength") != "none":
                self._parts.append(", ")
            case "sub" | "sup" | "phoneme" | "say-as" if len(self._annotations) < _MAX_ANNOTATION_DEPTH:
                self._annotations.append((tag, len(self._parts)))
            case name if name in markup.EVENTS and tag.is_empty:
                self._write(f"<{name}>")

    def _close(self, name: str) -> None:
        if self._annotations and self._annotations[-1][0].name == name:
            tag, start = self._annotations.pop()
            content = source.join(self._parts[start:])
            del self._parts[start:]
            said = annotated(tag, content, self._last_words())
            if content.strip() and not said:
                self._on_omission(Omission(content, citations.CITATION))
            self._write(said)
        elif name in ("td", "th"):
            self._parts.append(", ")
        elif name == "li":
            self._end_item()
        elif name in BLOCK_TAGS or name == "s":  # which is SSML's, since struck text is gone
            self.end_block()
        elif name not in INLINE_TAGS:
            self._parts.append(" ")
        if name in ("ol", "ul"):
            del self._numbers[-1:]
        if name == "pre":
            self._in_pre = False

    def _last_words(self) -> str:
        return "".join(self._parts[-8:])[-_CONTEXT_CHARS:]

    def _start_item(self, written_number: str, marker: str) -> None:
        if self._numbers and (number := self._numbers[-1]) is not None:
            number = int(written_number[:9]) if written_number.isdecimal() else number
            self._label += [source.in_place_of(marker, str(number)), ", "]
            self._numbers[-1] = number + 1

    def _end_item(self) -> None:
        self._parts += self._label  # "1984." alone on a line
        self._label = []
        self.end_block()

    def _write_code(self, code: str) -> None:
        def without_brackets(found: regex.Match[str]) -> str:
            return source.sub(compiled(r"[\[\]]"), "", source.group(found))

        self._write_text(source.sub(markup.VOICE, without_brackets, code))

    def _write_text(self, text: str) -> None:
        """Entities may have brought back what `repair` dropped, and what only looks like a pronunciation is none."""
        text = source.sub(compiled(r"(?<=\])(?=\(/)"), " ", repair(text, self._on_omission))
        done = 0
        for mark in citations.marks_outside_markdown(text, self._last_words()):
            self._on_omission(Omission(mark[0], citations.CITATION))
            self._write(text[done : mark.start()])
            done = mark.end()
        self._write(text[done:])

    def _write(self, text: str) -> None:
        if text and not text.isspace():
            self._write_label()
        self._parts.append(text)

    def _write_label(self) -> None:
        if self._label:
            self._parts.insert(0, source.join(self._label))
            self._annotations = [(tag, start + 1) for tag, start in self._annotations]
            self._label = []


def _description_in(tag: str, value: str) -> str:
    """Place a picture's description in its tag, where it may have entities."""
    decoded = source.sub(compiled(r"&#?\w+;"), lambda entity: html.unescape(entity[0]), tag)
    attribute = compiled(r"""(?i)\salt\s*=\s*["']?""").search(decoded)
    start = attribute.end() if attribute else 0
    return source.find_in(decoded[start : start + len(value)], value)


def _neighbour(tokens: Sequence["Token"], index: int, step: int) -> str:
    """The character before or after a token, as `Tag.is_text` takes it."""
    if not 0 <= index + step < len(tokens) or tokens[index + step].type in ("softbreak", "hardbreak"):
        return "\n"
    token = tokens[index + step]
    if token.type != "text" or not token.content:
        return ">"
    return token.content[0 if step > 0 else -1]


def annotated(tag: Tag, content: str, before: str) -> str:
    """What a closed `sub`, `sup`, `phoneme` or `say-as` leaves in its block."""
    written = source.single_spaced(markup.as_written(content)).strip()
    fits = 0 < len(written) <= markup.MAX_ANNOTATED_CHARS
    if tag.name == "sup":
        if citations.is_a_raised_mark(before, written) or followed_by(r"\[[0-9]{1,3}\]$", written, 0):
            return ""
        is_an_exponent = followed_by(r"[-\u2212]?[0-9]{1,2}$", written, 0) and compiled(r"\p{L}\.?$").search(before)
        if written and (is_an_exponent or compiled(_TAKES_A_POWER).search(before)):
            return "^" + content
        return " " + content
    if tag.name == "sub" and "alias" in tag.attributes:
        alias = repair(tag.get("alias"))
        fits = fits and len(alias) <= markup.MAX_ANNOTATED_CHARS
        content = markup.respelling(written, alias) if fits else source.in_place_of(content, alias)
    elif tag.name == "phoneme" and tag.get("alphabet").lower() not in ("", "ipa"):
        raise RequestError(f"the phoneme alphabet {quoted(tag.get('alphabet'))} is not offered. Allowed: ipa.")
    elif tag.name == "phoneme" and fits:
        pronounced = markup.pronunciation(written, repair(tag.get("ph")))
        content = pronounced if markup.PRONUNCIATION.fullmatch(pronounced) else content
    elif tag.name == "say-as" and fits:
        content = markup.say_as(written, tag.get("interpret-as"), tag.get("format"))
    return content
