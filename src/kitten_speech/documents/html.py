"""HTML as books have it. EPUB and DOCX come this way too."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import regex
from bs4 import Tag
from bs4.element import PageElement

from kitten_speech.documents.document import Document, join_verse, prose_block
from kitten_speech.documents.html_notes import take_notes
from kitten_speech.documents.html_pictures import is_a_file_name, is_a_placeholder, picture_text
from kitten_speech.documents.html_tree import (
    CELLS,
    HEADING_LEVELS,
    anchors,
    character_before,
    has_class,
    has_role,
    has_style,
    parse,
)
from kitten_speech.documents.html_unspoken import NOT_TEXT, page_numbers, reason_to_omit
from kitten_speech.documents.limits import check_elements, count_elements
from kitten_speech.documents.places import text_of
from kitten_speech.text import source
from kitten_speech.text.blocks import Block, stripped
from kitten_speech.text.decode import decode
from kitten_speech.text.omission import Omission
from kitten_speech.text.parse import tags
from kitten_speech.text.parse.raised import RaisedText
from kitten_speech.text.parse.tags import BLOCK_TAGS
from kitten_speech.text.parse.writer import BlockWriter

_LINE_BREAK = regex.compile("\n")
_RAISED_STYLE = regex.compile(r"(?i)vertical-align\s*:\s*super")
_SCENE_BREAK = regex.compile(r"(?:scene|space|section)-?break|transition")
_INITIAL = regex.compile(r"\W?\p{Lu}")
_REST_OF_A_WORD = regex.compile(r"\s*(?:\p{Ll}|\p{Lu}++\b(?<!\b[AI]))")


class _Picture(str):
    """The words that stand for a picture."""


def read_html(data: bytes, name: str, encoding: str | None) -> Document:
    check_elements(count_elements(data), name)
    page = parse(decode(data, name, encoding), name)
    title = page.find(lambda tag: tag.name == "title" and picture_text(tag) is None)
    author = page.select_one("meta[name=author i]")
    root = page.find("html")
    document = read_page(page)
    document.language = str(root.get("lang") or root.get("xml:lang", "")) if root else ""
    document.title = title.get_text() if title else ""
    document.author = str(author.get("content", "")) if author else ""
    return document


def read_page(page: Tag) -> Document:
    """Read a book that is one page."""
    omissions: list[Omission] = []
    reader = HtmlReader(take_notes({"": page}, omissions), omissions)
    reader.read(page)
    return Document(reader.blocks, omissions=omissions)


class HtmlReader(BlockWriter):
    """Gathers the blocks of one page, or of several in turn. A note follows the block that refers to it."""

    def __init__(self, notes: Mapping[int, Sequence[Tag]], omissions: list[Omission]) -> None:
        """Take the notes as `take_notes` returns them, and the list to which omissions are added."""
        super().__init__()
        self._notes, self._omissions = notes, omissions
        self._raised_text = RaisedText()
        self._anchors: dict[str, int] = {}
        self._page_numbers: set[int] = set()  # the `id()` of each
        self._note_marks: set[str] = set()  # of the page's notes that no link leads to
        self._waiting_notes: deque[Tag] = deque()  # that the block under way refers to
        self._initial: Block | None = None  # a picture of one letter that was a block of its own

    def read(self, page: Tag) -> dict[str, int]:
        """Add the page's blocks, and return the number of the block in which each of its ids stands."""
        self._anchors = {}
        self._page_numbers = set(map(id, page_numbers(page)))
        raised = (tag for tag in page.descendants if isinstance(tag, Tag) and _is_raised(tag))
        self._note_marks = {tag.get_text().strip() for tag in raised if character_before(tag) in ("", "\n")}
        stack: list[tuple[PageElement, bool]] = [(page, True)]  # a tag comes again with False as it ends
        while stack:
            node, is_start = stack.pop()
            if not isinstance(node, Tag):
                self._write_text(text_of(node))
            elif not is_start:
                self._leave(node)
            elif self._enter(node):
                stack.append((node, False))
                stack += [(child, True) for child in reversed(node.contents)]
        self._end_block()
        return self._anchors

    def _write_text(self, text: str) -> None:
        lines = source.split(_LINE_BREAK, text)
        first, *others = lines if self._is_preformatted else [source.join(lines, " ")]
        self._write(first)
        for line in others:
            self._line_break()
            self._write(line)

    def _enter(self, tag: Tag) -> bool:
        """Start an element, and tell whether its content is to be read."""
        if _parts_blocks(tag):
            self._end_block()
        for anchor in anchors(tag):
            self._anchors.setdefault(anchor, len(self.blocks))
        self._waiting_notes += self._notes.get(id(tag), [])
        if reason := "page number" if id(tag) in self._page_numbers else reason_to_omit(tag):
            self._omit(tag.get_text(" "), reason)
            self._waiting_notes += (note for each in tag.descendants for note in self._notes.get(id(each), []))
            return False
        if (description := picture_text(tag)) is not None:
            self._add_picture(" ".join(description.split()))
            return tag.name not in NOT_TEXT
        if tag.name in NOT_TEXT:
            return False
        self._start(tag)
        return True

    def _omit(self, text: str, reason: str) -> None:
        if text := " ".join(text.split()):
            self._omissions.append(Omission(text, reason))

    def _start(self, tag: Tag) -> None:
        is_a_break = tag.name in BLOCK_TAGS and (has_role(tag, _SCENE_BREAK) or has_class(tag, _SCENE_BREAK))
        if tag.name == "hr" or is_a_break:
            self.blocks.append(Block("scene_break"))
        if tag.name == "br":
            self._line_break()
        elif tag.name in CELLS and "".join(self._parts[-20:]).strip():
            self._write(", ")
        self._heading_level = HEADING_LEVELS.get(tag.name, self._heading_level)
        self._open(tags.Tag(_name(tag), {name: str(value) for name, value in tag.attrs.items()}, is_empty=True))

    def _leave(self, tag: Tag) -> None:
        self._close(_name(tag))
        if _parts_blocks(tag):
            self._end_block()
        if tag.name in HEADING_LEVELS:
            self._heading_level = 0

    def _read_raised(self, before: str, content: str, after: str) -> str:
        said = self._raised_text.read(before, content, after, self._note_marks)
        if said is None:
            self._omit(content, "note mark")
        return said or ""

    def _line_break(self) -> None:
        line = "".join(self._parts[-20:]).rstrip(" ")
        if self._heading_level and line[-1:].isalnum():
            self._parts.append(": ")
        elif line.endswith("\n"):  # two in a row
            self._end_block()
        else:
            self._parts.append("\n")

    def _add_picture(self, description: str) -> None:
        if is_a_file_name(description):
            self._omit(description, "name of a picture")
        elif description:  # one letter may be part of a word
            is_a_letter = _INITIAL.fullmatch(description) or (len(description) == 1 and description.isalpha())
            self._write(_Picture(description if is_a_letter else f" {description} "))

    def _add_block(self, text: str) -> None:
        written = [part for part in self._parts if part.strip()]
        is_a_picture = len(written) == 1 and isinstance(written[0], _Picture)
        if is_a_picture and is_a_placeholder(text.strip()):
            self._omit(text, "name of a picture")
        elif written:
            self._add_words(text)
            is_an_initial = is_a_picture and not self._heading_level and _INITIAL.fullmatch(text.strip())
            self._initial = self.blocks[-1] if is_an_initial else None
        self._add_notes()

    def _add_words(self, text: str) -> None:
        if self._initial and self._initial is self.blocks[-1] and _REST_OF_A_WORD.match(text):
            text = self.blocks.pop().text + text.lstrip()
        if self._heading_level:
            block = prose_block(stripped(text.strip(), ",:"), "heading", self._heading_level)
        else:
            block = prose_block(join_verse(source.split(_LINE_BREAK, stripped(text.strip(), ","))))
        if block:
            self.blocks.append(block)

    def _add_notes(self) -> None:
        """Add those that wait, and then those that they refer to in turn."""
        while self._waiting_notes:
            element = self._waiting_notes.popleft()
            reader = HtmlReader({}, self._omissions)
            reader.read(element)
            self.blocks += [replace(block, kind="note", level=0) for block in reader.blocks if block.text]
            self._waiting_notes += (note for each in element.descendants for note in self._notes.get(id(each), []))


def _name(tag: Tag) -> str:
    return "sup" if _is_raised(tag) else tag.name


def _is_raised(tag: Tag) -> bool:
    return tag.name == "sup" or (tag.name == "span" and has_style(tag, _RAISED_STYLE))


def _parts_blocks(tag: Tag) -> bool:
    """Tell whether the element starts and ends a block. A cell's only paragraph, as Word has them, stays in its row."""
    if tag.name in ("p", "div") and tag.parent is not None and tag.parent.name in CELLS and len(tag.parent) <= 3:
        return any(each is not tag and each.get_text().strip() for each in tag.parent.contents)
    return tag.name in BLOCK_TAGS and tag.name not in ("br", "title")
