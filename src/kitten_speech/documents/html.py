"""HTML as books have it. EPUB and DOCX come this way too."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import regex
from bs4 import CData, Tag
from bs4.element import NavigableString

from kitten_speech.documents.document import Block, Document, is_a_power, join_verse, text_block
from kitten_speech.documents.html_notes import NOTE_MARK, take_notes
from kitten_speech.documents.html_tree import HEADING_LEVELS, anchors, has_role, is_silent, parse, walk
from kitten_speech.text import markup
from kitten_speech.text.blocks import annotated
from kitten_speech.text.tags import BLOCK_TAGS
from kitten_speech.text.tags import Tag as AnnotationTag

_ANNOTATIONS = ("sup", "sub", "phoneme", "say-as")
_SCENE_BREAK = regex.compile(r"(?:scene|space|section)-?break|transition")
_ITEM_NUMBER = regex.compile(r"\s*\d+, \s*")
MIN_DESCRIPTION_WORDS = 4  # a shorter alt, such as "Cover" or "image1.png", describes nothing


def read_html(data: bytes, source: str, encoding: str | None) -> Document:
    page = parse(data, source, encoding)
    document = Document(page_blocks(page))
    if title := page.find("title"):
        document.title = title.get_text()
    if author := page.select_one("meta[name=author i]"):
        document.author = str(author.get("content", ""))
    return document


def page_blocks(page: Tag) -> list[Block]:
    """The blocks of a book that is one page."""
    reader = HtmlReader(take_notes({"": page}))
    reader.read(page)
    return reader.blocks


class HtmlReader:
    """Gathers the blocks of one page, or of several in turn. A note follows the block that refers to it."""

    def __init__(self, notes: Mapping[int, Sequence[Tag]]) -> None:
        """`notes` is as `take_notes` returns them."""
        self.blocks: list[Block] = []
        self._notes = notes
        self._anchors: dict[str, int] = {}
        self._parts: list[str] = []  # of the block under way
        self._waiting_notes: list[Tag] = []  # that it refers to
        self._drop_cap = ""  # the letter of a picture, which waits for the rest of its word
        self._heading_level = 0
        self._is_preformatted = False
        self._item_numbers: list[int | None] = []  # the next, for each open list
        self._annotation_starts: list[int] = []  # in `_parts`

    def read(self, page: Tag) -> dict[str, int]:
        """Returns the number of the block in which each of the page's ids stands."""
        self._anchors = {}
        for node, is_start in walk(page):
            if isinstance(node, Tag) and is_start:
                self._open(node)
            elif isinstance(node, Tag):
                self._close(node)
            elif type(node) in (NavigableString, CData):  # and not a comment
                self._write(str(node))
        self._end_block()
        return self._anchors

    def _write(self, text: str) -> None:
        if self._drop_cap and text.strip():
            text, self._drop_cap = self._drop_cap + text.lstrip("\n"), ""
        if not self._is_preformatted:
            self._parts.append(text.replace("\n", " "))
            return
        first, *others = text.split("\n")
        self._parts.append(first)
        for line in others:
            self._line_break()
            self._parts.append(line)

    def _open(self, tag: Tag) -> None:
        if tag.name in BLOCK_TAGS and tag.name != "br":
            self._end_block()
        for anchor in anchors(tag):
            self._anchors.setdefault(anchor, len(self.blocks))
        self._waiting_notes += self._notes.get(id(tag), [])
        if is_silent(tag):
            return
        if tag.name == "hr" or (tag.name in BLOCK_TAGS and has_role(tag, _SCENE_BREAK)):
            self.blocks.append(Block("scene_break"))
        match tag.name:
            case "br":
                self._line_break()
            case "pre":
                self._is_preformatted = True
            case "td" | "th" if "".join(self._parts).strip():
                self._parts.append(", ")
            case "img":
                self._image(str(tag.get("alt", "")))
            case "ol":
                start = str(tag.get("start", ""))
                self._item_numbers.append(int(start[:9]) if start.isdecimal() else 1)
            case "ul":
                self._item_numbers.append(None)
            case "li" if self._item_numbers and (number := self._item_numbers[-1]) is not None:
                self._parts.append(f"{number}, ")
                self._item_numbers[-1] = number + 1
            case "break" if tag.get("time"):
                self._parts.append(f" [pause:{tag['time']}] ")
            case name if name in markup.EVENTS:
                self._parts.append(f" <{name}> ")
            case name if name in _ANNOTATIONS:
                self._annotation_starts.append(len(self._parts))
            case name if name in HEADING_LEVELS:
                self._heading_level = HEADING_LEVELS[name]

    def _close(self, tag: Tag) -> None:
        if tag.name in _ANNOTATIONS and self._annotation_starts:
            self._annotate(tag, self._annotation_starts.pop())
        elif tag.name in BLOCK_TAGS and tag.name != "br":
            self._end_block()
        if tag.name in HEADING_LEVELS:
            self._heading_level = 0
        elif tag.name == "pre":
            self._is_preformatted = False
        elif tag.name in ("ol", "ul"):
            del self._item_numbers[-1:]

    def _annotate(self, tag: Tag, start: int) -> None:
        """Replace the parts from `start` on, which are the tag's content, with how they are to be said."""
        content = "".join(self._parts[start:])
        before = "".join(self._parts[max(start - 3, 0) : start])[-4:]  # enough to tell a power from a note's mark
        attributes: dict[str, str | None] = {name: str(value) for name, value in tag.attrs.items()}
        said = annotated(AnnotationTag(tag.name, attributes, is_closing=False, is_empty=False), content, before)
        if tag.name == "sup" and content in ("st", "nd", "rd", "th"):
            said = content
        elif tag.name == "sup" and NOTE_MARK.fullmatch(content.strip()) and not is_a_power(before, content):
            said = ""
        self._parts[start:] = [said]

    def _line_break(self) -> None:
        line = "".join(self._parts[-20:]).rstrip(" ")
        if self._heading_level and line[-1:].isalnum():
            self._parts.append(": ")
        elif line.endswith("\n"):  # two in a row
            self._end_block()
        else:
            self._parts.append("\n")

    def _image(self, description: str) -> None:
        if regex.fullmatch(r"\W?\p{Lu}", description) and not self._heading_level:
            self._drop_cap = description
        elif self._heading_level or len(description.split()) >= MIN_DESCRIPTION_WORDS:
            self._parts.append(f" {description} ")

    def _end_block(self) -> None:
        text = "".join(self._parts)
        if self._item_numbers and _ITEM_NUMBER.fullmatch(text):  # it waits for its item's paragraph
            return
        if self._heading_level:
            block = text_block(text.strip().strip(",:"), "heading", self._heading_level)
        else:
            block = text_block(join_verse(text.strip().strip(",").split("\n")))
        if block:
            self.blocks.append(block)
        self._parts, self._annotation_starts = [], []
        self._add_notes()

    def _add_notes(self) -> None:
        """Add those that wait, and then those that they refer to in turn."""
        while self._waiting_notes:
            element = self._waiting_notes.pop(0)
            reader = HtmlReader({})
            reader.read(element)
            self.blocks += [replace(block, kind="note", level=0) for block in reader.blocks if block.text]
            for link in element.find_all(href=True):
                self._waiting_notes += self._notes.get(id(link), [])
