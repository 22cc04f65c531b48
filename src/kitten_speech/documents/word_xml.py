"""Rewrites the parts of Word's XML that mammoth would drop or misread, and marks the headings that it would miss."""

import itertools
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

from kitten_speech.documents.chapters import MAX_HEADING_CHARS, looks_like_a_heading
from kitten_speech.documents.document import ends_a_sentence

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
# mammoth drops these with their text, and reads through a smart tag.
_WRAPPERS = ("fldSimple", "dir", "bdo", "ruby", "rubyBase")
_DEFAULT_SIZE = 22  # in half points
_BODY_TEXT = 9  # the outline level of what is no heading. The others count from 0


def simplify(part: Element, styles: Element) -> None:
    """`part` is the document or its notes, and is changed in place."""
    for element in part.iter():
        name = element.tag.removeprefix(W)
        if name in _WRAPPERS:
            element.tag = f"{W}smartTag"
        elif name in ("cr", "ptab") or (name == "br" and element.get(f"{W}type") in ("page", "column")):
            element.tag = f"{W}tab"  # which keeps two words apart
        elif name == "r" and _is_on(element.find(f"{W}rPr/{W}vanish")):
            element.clear()
    paragraphs = list(part.iter(f"{W}p"))
    _join_drop_caps(paragraphs)
    if part.tag == f"{W}document":
        _mark_headings(paragraphs, _Styles(styles))


def _is_on(setting: Element | None) -> bool:
    return setting is not None and setting.get(f"{W}val") not in ("0", "false", "off")


def _number(setting: Element | None, default: int) -> int:
    value = "" if setting is None else setting.get(f"{W}val", "")
    return int(value) if value.isdecimal() else default


def _text(element: Element) -> str:
    return "".join(each.text or "" for each in element.iter(f"{W}t")).strip()


def _join_drop_caps(paragraphs: list[Element]) -> None:
    """Word has a drop cap in a paragraph of its own."""
    for paragraph, following in itertools.pairwise(paragraphs):
        frame = paragraph.find(f"{W}pPr/{W}framePr")
        if frame is not None and frame.get(f"{W}dropCap") in ("drop", "margin"):
            following[:0] = paragraph.findall(f"{W}r")
            paragraph.clear()


class _Styles:
    def __init__(self, styles: Element) -> None:
        self._by_id = {style.get(f"{W}styleId"): style for style in styles.iter(f"{W}style")}

    def of(self, paragraph: Element) -> Iterator[Element]:
        """The paragraph's style, the one that this is based on, and so on."""
        link, seen = paragraph.find(f"{W}pPr/{W}pStyle"), set()
        while link is not None and (key := link.get(f"{W}val")) in self._by_id and key not in seen:
            seen.add(key)
            yield self._by_id[key]
            link = self._by_id[key].find(f"{W}basedOn")

    def setting(self, path: str, own: Element, paragraph: Element) -> Element | None:
        """From `own`, which is the paragraph or a run of it, or else from the paragraph's styles."""
        found = (each.find(path) for each in itertools.chain([own], self.of(paragraph)))
        return next((each for each in found if each is not None), None)

    def name(self, paragraph: Element) -> str:
        style = next(self.of(paragraph), None)
        name = None if style is None else style.find(f"{W}name")
        return "" if name is None else name.get(f"{W}val", "").lower()


def _mark_headings(paragraphs: list[Element], styles: _Styles) -> None:
    """mammoth knows only Word's own heading styles. Authors also make styles of their own, or use none."""
    paragraphs = [each for each in paragraphs if _text(each) and not styles.name(each).startswith(("title", "toc "))]
    levels = {}
    for paragraph in paragraphs:
        level = _number(styles.setting(f"{W}pPr/{W}outlineLvl", paragraph, paragraph), _BODY_TEXT)
        if level < _BODY_TEXT and len(_text(paragraph)) <= 2 * MAX_HEADING_CHARS:
            levels[paragraph] = level + 1
    has_headings = bool(levels) or any(styles.name(each).startswith("heading") for each in paragraphs)
    if not has_headings and sum(looks_like_a_heading(_text(each)) for each in paragraphs) < 2:
        levels = _levels_by_look(paragraphs, styles)
    for paragraph, level in levels.items():
        for old in paragraph.findall(f"{W}pPr"):
            paragraph.remove(old)
        SubElement(SubElement(paragraph, f"{W}pPr"), f"{W}pStyle", {f"{W}val": f"Heading{min(level, 6)}"})


def _levels_by_look(paragraphs: list[Element], styles: _Styles) -> dict[Element, int]:
    """A short line that is all larger than the text, or all bold, is a heading. The largest is of level 1."""

    def look(run: Element, paragraph: Element) -> tuple[int, bool]:
        size = _number(styles.setting(f"{W}rPr/{W}sz", run, paragraph), _DEFAULT_SIZE)
        return size, _is_on(styles.setting(f"{W}rPr/{W}b", run, paragraph))

    characters: Counter[tuple[int, bool]] = Counter()
    looks = {}
    for paragraph in paragraphs:
        runs = [run for run in paragraph.iter(f"{W}r") if _text(run)]
        looks[paragraph] = min((look(run, paragraph) for run in runs), default=(0, False))
        characters[looks[paragraph]] += len(_text(paragraph))
    if not characters:
        return {}
    [(usual, _)] = characters.most_common(1)
    short = [each for each in paragraphs if len(_text(each)) <= MAX_HEADING_CHARS and not ends_a_sentence(_text(each))]
    headings = [each for each in short if looks[each] > usual]
    ranks = sorted({looks[each] for each in headings}, reverse=True)
    return {each: ranks.index(looks[each]) + 1 for each in headings}
