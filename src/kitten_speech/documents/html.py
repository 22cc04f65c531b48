"""HTML as books have it. EPUB and DOCX come this way too."""

import warnings
from collections.abc import Iterator

import regex
from bs4 import BeautifulSoup, CData, Tag
from bs4.dammit import EncodingDetector
from bs4.element import NavigableString, PageElement

from kitten_speech.documents.document import Block, Document, Kind, text_block
from kitten_speech.text import markup
from kitten_speech.text.blocks import annotated
from kitten_speech.text.decode import decode
from kitten_speech.text.tags import BLOCK_TAGS
from kitten_speech.text.tags import Tag as AnnotationTag

_NEVER_SPOKEN = {"title", "script", "style", "template", "noscript", "nav", "rt", "rp", "annotation", "desc"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_ANNOTATIONS = ("sup", "sub", "phoneme", "say-as")
_PAGE_FURNITURE = regex.compile(
    r"(?:doc-)?(?:page-?(?:num|number|no|header|footer)|backlink|running-?(?:head|header|foot|footer))|doc-toc"
)
_PAGE_BREAK = regex.compile(r"(?:doc-)?page-?break")
_PAGE_NUMBER = regex.compile(r"(?i)\W*(?:(?:page|pg|p)\W*)?(?:\d*|[ivxlc]+)\W*")
_NOTE = regex.compile(r"(?:doc-)?(?:foot|end|rear)note")
_NOTE_REFERENCE = regex.compile(r"(?:doc-)?noteref|(?:fn|footnote|endnote|note)-?(?:ref|anchor|link)\w*")
_NOTE_MARK = regex.compile(r"[\[(]?(?:\d{1,4}|[a-z]|[ivx]{1,5}|[*\u2020\u2021\u00a7\u00b6]{1,3})[\])]?\.?")
_SCENE_BREAK = regex.compile(r"(?:scene|space|section)-?break|transition")
_HIDDEN_STYLE = regex.compile(r"display\s*:\s*none")
MIN_DESCRIPTION_WORDS = 4  # a shorter alt, such as "Cover" or "image1.png", describes nothing


def parse(data: bytes, source: str, encoding: str | None = None) -> BeautifulSoup:
    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    return parse_text(decode(data, source, encoding, declared=declared))


def parse_text(text: str) -> BeautifulSoup:
    with warnings.catch_warnings(action="ignore"):  # that XHTML is XML. This parser reads both, and broken XHTML too
        return BeautifulSoup(text, "html.parser")


def read_html(data: bytes, source: str, encoding: str | None) -> Document:
    page, reader = parse(data, source, encoding), HtmlReader()
    title, author = page.find("title"), page.select_one("meta[name=author i]")
    reader.read(page)
    return Document(
        reader.blocks, title=title.get_text() if title else "", author=str(author.get("content", "")) if author else ""
    )


class HtmlReader:
    """Gathers the blocks of one page, or of several in turn."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._anchors: dict[str, int] = {}
        self._parts: list[str] = []  # of the block under way
        self._notes: list[Block] = []  # that it refers to
        self._heading_level = 0
        self._item_numbers: list[int | None] = []  # the next, for each open list
        self._annotation_starts: list[int] = []  # in `_parts`

    def read(self, page: Tag) -> dict[str, int]:
        """Returns the number of the block in which each of the page's ids stands."""
        self._anchors = {}
        notes = _take_notes(page)
        for node, is_start in _walk(page):
            if isinstance(node, Tag) and id(node) in notes:
                self._notes += notes[id(node)] if is_start else []
            elif isinstance(node, Tag) and is_start:
                self._open(node)
            elif isinstance(node, Tag):
                self._close(node)
            elif type(node) in (NavigableString, CData):
                self._parts.append(str(node).replace("\n", " "))
        self._end_block()
        return self._anchors

    def _open(self, tag: Tag) -> None:
        if tag.name in BLOCK_TAGS and tag.name != "br":
            self._end_block()
        for name in (tag.get("id"), tag.get("name")):
            self._anchors.setdefault(str(name), len(self.blocks))
        if _is_silent(tag):
            return
        if tag.name == "hr" or (_has_role(tag, _SCENE_BREAK) and tag.name in BLOCK_TAGS):
            self.blocks.append(Block("scene_break"))
        match tag.name:
            case "br":
                self._line_break()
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
            case name if name in _HEADINGS:
                self._heading_level = _HEADINGS[name]

    def _close(self, tag: Tag) -> None:
        if _is_silent(tag):
            return
        if tag.name in _ANNOTATIONS and self._annotation_starts:
            self._annotate(tag, self._annotation_starts.pop())
        elif tag.name in BLOCK_TAGS and tag.name != "br":
            self._end_block()
        if tag.name in _HEADINGS:
            self._heading_level = 0
        elif tag.name in ("ol", "ul"):
            del self._item_numbers[-1:]

    def _annotate(self, tag: Tag, start: int) -> None:
        content, before = "".join(self._parts[start:]), "".join(self._parts[max(start - 3, 0) : start])[-4:]
        attributes: dict[str, str | None] = {name: str(value) for name, value in tag.attrs.items()}
        said = annotated(AnnotationTag(tag.name, attributes, is_closing=False, is_empty=False), content, before)
        if tag.name == "sup" and content in ("st", "nd", "rd", "th"):
            said = content
        elif tag.name == "sup" and _NOTE_MARK.fullmatch(content.strip()) and not is_a_power(before, content):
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
        if len(description) == 1:  # a drop cap
            self._parts.append(description)
        elif self._heading_level or len(description.split()) >= MIN_DESCRIPTION_WORDS:
            self._parts.append(f" {description} ")

    def _end_block(self) -> None:
        text = "".join(self._parts)
        if regex.fullmatch(r"\s*\d+, \s*", text) and self._item_numbers:  # an item's number waits for its paragraph
            return
        kind: Kind = "heading" if self._heading_level else "paragraph"
        if block := text_block(text.strip().strip(",:" if self._heading_level else ","), kind, self._heading_level):
            self.blocks.append(block)
        self.blocks += self._notes
        self._parts, self._notes, self._annotation_starts = [], [], []


def is_a_power(before: str, raised: str) -> bool:
    """A power follows a short number or a symbol, as in 10 or km. A note's mark follows a word, a year or a stop."""
    return raised.isalnum() and bool(regex.search(r"(?:^|[^\w])(?:\d{1,3}|[b-zA-HJ-Z]|[cdkm]m|mc|ft|mi)$", before))


def _walk(root: Tag) -> Iterator[tuple[PageElement, bool]]:
    """Each node as it starts, and each tag again as it ends. Without recursion, since unclosed tags nest deeply."""
    stack: list[tuple[PageElement, bool]] = [(root, True)]
    while stack:
        node, is_start = stack.pop()
        yield node, is_start
        if is_start and isinstance(node, Tag):
            stack.append((node, False))
            if not _is_silent(node):
                stack += [(child, True) for child in reversed(node.contents)]


def _has_role(tag: Tag, pattern: regex.Pattern[str]) -> bool:
    names = (str(name) for key in ("epub:type", "role", "class") for name in tag.get_attribute_list(key))
    return any(pattern.fullmatch(word.lower().replace("_", "-")) for name in names for word in name.split())


def _is_silent(tag: Tag) -> bool:
    if tag.name in _NEVER_SPOKEN:
        return True
    if not tag.attrs:
        return False
    if tag.has_attr("hidden") or _HIDDEN_STYLE.search(str(tag.get("style", ""))):
        return True
    if _has_role(tag, _PAGE_BREAK):  # some books wrap a page's text in it
        return _PAGE_NUMBER.fullmatch(tag.get_text()) is not None
    return _has_role(tag, _PAGE_FURNITURE) or _is_a_note_link(tag)


def _is_a_note_link(tag: Tag) -> bool:
    """To a note, or back from one. The 3 of "see chapter 3" is a link too, and is spoken."""
    if _has_role(tag, _NOTE_REFERENCE):
        return True
    if tag.name != "a" or "#" not in str(tag.get("href", "")):
        return False
    text = tag.get_text().strip()
    if regex.fullmatch(r"[\u2191\u21a9\u21b5^][\ufe0e\ufe0f]?", text):
        return True
    is_raised = tag.find("sup") is not None or (tag.parent is not None and tag.parent.name == "sup")
    follows_a_space = isinstance(before := tag.previous_sibling, str) and bool(regex.search(r"\w\s+$", before[-9:]))
    is_a_mark = is_raised or not text.isalnum() or (text.isdecimal() and not follows_a_space)
    in_a_heading = tag.parent is not None and tag.parent.name in _HEADINGS and tag.previous_sibling is None
    return is_a_mark and not in_a_heading and _NOTE_MARK.fullmatch(text) is not None


def _take_notes(page: Tag) -> dict[int, list[Block]]:
    """Take each note out of the page. Returns their blocks by the `id()` of the link that first refers to them."""
    targets = {str(tag["id"]): tag for tag in page.find_all(id=True)}
    links = [link for link in page.find_all("a", href=True) if str(link["href"]).startswith("#")]
    notes = {}
    for link in filter(_is_a_note_link, links):
        target = targets.pop(str(link["href"])[1:], None)
        if target and (target.name in ("aside", "li") or _has_role(target, _NOTE)) and not _is_inside(link, target):
            del target["hidden"]
            reader = HtmlReader()
            reader.read(target.extract())
            notes[id(link)] = [Block("note", block.text) for block in reader.blocks if block.text]
    return notes


def _is_inside(tag: Tag, other: Tag) -> bool:
    return any(parent is other for parent in tag.parents)
