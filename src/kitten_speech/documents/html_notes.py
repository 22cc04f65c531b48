"""Finds the footnotes and endnotes of HTML pages, and takes them and their marks out of the text."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import regex
from bs4 import Tag
from bs4.element import NavigableString

from kitten_speech.documents.html_tree import HEADING_LEVELS, anchors, has_role, resolve
from kitten_speech.text.tags import BLOCK_TAGS

NOTE_MARK = regex.compile(r"[\[(]?(?P<mark>\d{1,4}|[a-z]|[ivxl]{1,7}|[*\u2020\u2021\u00a7\u00b6]{1,3})[\])]?\.?")
_NOTE = regex.compile(r"(?:doc-|-id|sd)?(?:foot|end|rear)note")
_REFERENCE = regex.compile(r"(?:doc-)?noteref|(?:-id)?(?:fn|footnote|endnote|note)-?(?:ref|anchor|link)\w*")
_WAY_BACK = regex.compile(r"(?i)[\u2190\u2191\u21a9\u21b5^][\ufe0e\ufe0f]?\d*|\W?(?:return|back)(?: to text)?\W?")
_PRECEDES_A_MARK = regex.compile(r"[\p{L}.,;:!?\p{Pf}\"')]")
_WORD = regex.compile(r"\b(?![ivxl]+\b|(?i:(?:foot|end)?note|fn)\b)\p{L}{2}")
_AROUND_A_MARK = " \t\n\u00a0[]().:"


@dataclass(frozen=True)
class _Place:
    tag: Tag
    page: str
    order: int  # of the tag, in the whole book


@dataclass(frozen=True)
class _Note:
    element: Tag
    link: Tag  # that refers to it
    is_on_another_page: bool


def take_notes(pages: Mapping[str, Tag]) -> dict[int, list[Tag]]:
    """Returns each note's elements, by the `id()` of the link that first refers to it.

    `pages` has the book's pages by name, in reading order. A note may be on another page than its link.
    """
    links, targets = _links_and_targets(pages)
    marks = [link for link in links if _is_a_mark(link.tag)]
    found: dict[int, _Note] = {}  # by the `id()` of its element
    for link in marks:
        if note := _note_of(link, targets):
            found.setdefault(id(note.element), note)

    notes: dict[int, list[Tag]] = {}
    for note in found.values():
        _remove_own_mark(note.element, _mark_of(note.link))
        notes[id(note.link)] = [note.element]
        if note.is_on_another_page:
            notes[id(note.link)] += _further_paragraphs(note.element, found)
    for link in marks:
        if not _WORD.search(link.tag.get_text()):  # a link to a note may be a word of the text
            for string in link.tag.find_all(string=True):
                string.extract()
    _detach([element for note in notes.values() for element in note])
    return notes


def _links_and_targets(pages: Mapping[str, Tag]) -> tuple[list[_Place], dict[str, _Place]]:
    links, targets = [], dict[str, _Place]()
    tags = ((tag, name) for name, page in pages.items() for tag in page.find_all(True))
    for order, (tag, name) in enumerate(tags):
        if "#" in str(tag.get("href", "")) or (tag.attrs and has_role(tag, _REFERENCE)):
            links.append(_Place(tag, name, order))
        for anchor in anchors(tag):
            targets.setdefault(f"{name}#{anchor}".casefold(), _Place(tag, name, order))
    return links, targets


def _mark_of(link: Tag) -> str:
    return link.get_text().strip(_AROUND_A_MARK)


def _is_a_mark(link: Tag) -> bool:
    """The 3 of "see chapter 3" is a link too, and is spoken. A mark is raised, bracketed, or joined to a word."""
    if has_role(link, _REFERENCE):
        return True
    text = link.get_text().strip()
    if not NOTE_MARK.fullmatch(text):
        return False
    is_raised = link.find("sup") is not None or (link.parent is not None and link.parent.name == "sup")
    if is_raised or text.startswith("[") or not any(map(str.isalnum, text)):
        return True
    return text.isdecimal() and _PRECEDES_A_MARK.fullmatch(_character_before(link)) is not None


def _character_before(tag: Tag) -> str:
    """Empty at the start of a block."""
    block = _block_of(tag)
    for node in tag.previous_elements:
        if node is block or (isinstance(node, Tag) and (_is_a_block(node) or node.name == "br")):
            break
        if isinstance(node, NavigableString) and node:
            return str(node)[-1]
    return ""


def _is_a_block(tag: Tag) -> bool:
    return tag.name in BLOCK_TAGS or tag.name in ("td", "th")


def _block_of(tag: Tag) -> Tag | None:
    return next((each for each in tag.self_and_parents if isinstance(each, Tag) and _is_a_block(each)), None)


def _note_of(link: _Place, targets: Mapping[str, _Place]) -> _Note | None:
    """A note comes after its mark. A link that leads the other way is the note's own way back."""
    target = targets.get(resolve(link.page, str(link.tag.get("href", ""))).casefold())
    if target is None or target.order <= link.order:
        return None
    element = _note_at(target.tag, _mark_of(link.tag))
    if element is None or any(parent is element for parent in link.tag.parents):
        return None
    return _Note(element, link.tag, is_on_another_page=target.page != link.page)


def _note_at(target: Tag, mark: str) -> Tag | None:
    """The element that a mark leads to, if it is tagged as a note or starts with the same mark."""
    if target.name in ("aside", "li") or (has_role(target, _NOTE) and target.name != "a"):
        return target
    block = _block_of(target)
    if block is None or block.name in ("body", "html"):
        block = target
    if not any(block.stripped_strings):  # an anchor in front of the note
        block = block.find_next_sibling()
    if block is None or block.name in HEADING_LEVELS:
        return None
    holder = block.parent
    if holder is not None and holder.find(True) is block and (holder.name == "aside" or has_role(holder, _NOTE)):
        return holder
    start = next((text for text in block.stripped_strings if text.strip(_AROUND_A_MARK)), "")
    return block if has_role(block, _NOTE) or _leading_mark(start, mark) else None


def _leading_mark(text: str, mark: str) -> str:
    """The start of `text` up to the end of the mark, or nothing if it does not start with it."""
    rest = text.lstrip(_AROUND_A_MARK + "\u2190")
    if not mark or not rest.startswith(mark):
        return ""
    rest = rest.removeprefix(mark)
    if mark.isalnum() and rest[:1].isalnum():
        return ""
    return text.removesuffix(rest)


def _remove_own_mark(note: Tag, mark: str) -> None:
    """Remove the mark that a note starts with, and its links back to the text."""
    for link in note.find_all("a", href=True):
        if _WAY_BACK.fullmatch(link.get_text().strip()):
            link.clear()
    for string in list(note.strings):
        assert isinstance(string, NavigableString)
        text = str(string)
        is_numbered_by_its_list = note.name == "li" and text.strip(_AROUND_A_MARK) != mark
        if not is_numbered_by_its_list and (written := _leading_mark(text, mark)):
            text, mark = text.removeprefix(written), ""
        if text.strip(_AROUND_A_MARK):
            string.replace_with(text.lstrip(".:)]"))
            return
        string.extract()


def _further_paragraphs(note: Tag, notes: Mapping[int, _Note]) -> list[Tag]:
    """On a page of notes, what stands between two of them belongs to the first."""
    paragraphs: list[Tag] = []
    for sibling in note.next_siblings:
        if not isinstance(sibling, Tag):
            continue
        if id(sibling) in notes:
            return paragraphs
        if sibling.name not in ("p", "blockquote"):
            break
        paragraphs.append(sibling)
    return []


def _detach(elements: list[Tag]) -> None:
    """Take these out of their pages, with the headings, such as "Notes", that then stand over nothing."""
    holders = {id(each.parent): each.parent for each in elements if each.parent is not None}
    taken = {id(each) for each in elements}
    for holder in holders.values():
        for index in reversed(range(len(holder.contents))):
            if id(holder.contents[index]) in taken:
                holder.contents[index].extract(_self_index=index)  # without the index, it searches for itself
    for holder in holders.values():
        for emptied in _emptied(holder):
            for heading in emptied.find_all([*HEADING_LEVELS, "hr"]):
                heading.extract()
    for element in elements:  # a page may hide its notes until they are asked for
        del element["hidden"], element["style"]


def _emptied(holder: Tag) -> Iterator[Tag]:
    """This element and those around it, for as long as their only text is in headings."""
    for tag in holder.self_and_parents:
        assert isinstance(tag, Tag)
        strings = (string for string in tag.strings if isinstance(string, NavigableString) and string.strip())
        if any(string.find_parent([*HEADING_LEVELS, "title"]) is None for string in strings):
            return
        yield tag
