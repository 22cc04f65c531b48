"""Finds or makes the elements of a page that hold each sentence. No element is split, and no character changes."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import regex
from lxml import etree
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from kitten_speech.book.read_along.xml import XHTML, Element, Ids, name_of
from kitten_speech.text.parse.tags import BLOCK_TAGS

NOBODY = -1
SENTENCE_CLASS = "read-along"
Owners = NDArray[np.int32]  # for each character, the number of the sentence that it is in, or NOBODY
_TEXT = "{urn:kitten-speech}text"  # stands for a stretch of text while the page is marked
_BLOCKS = (BLOCK_TAGS - {"br"}) | {"td", "th", "hgroup", "center", "fieldset", "legend", "menu"}
_TAKES_NO_SPAN = {"ruby", "svg", "math", "select", "textarea", "object", "audio", "video"}
_SELECTORS = regex.compile(r"(?s)/\*.*?(?:\*/|\Z)(*SKIP)(*FAIL)|([^{}/;]++)(*SKIP)\{")
_BY_POSITION = regex.compile(r"[>+~]|:(?:first|last|nth|only)-(?!l(?:etter|ine))")


@dataclass(frozen=True)
class Target:
    """An element that is marked while a sentence, or a part of one, is spoken."""

    id: str
    sentence: int
    length: int  # in letters


def styled_by_position(style_sheets: Iterable[str]) -> set[str]:
    """List the names, ".classes" and "#ids" whose style depends on their parent or their siblings."""
    names = set()
    for selectors in (found[1] for sheet in style_sheets for found in _SELECTORS.finditer(sheet)):
        for selector in regex.sub(r"\[[^\[\]]*\]", "", selectors).split(","):
            for compound in regex.findall(r"[>+~]\s*+[^\s>+~]++|[^\s>+~]++(?:\s*+(?=[+~]))?", selector):
                if _BY_POSITION.search(compound) or regex.search(rf"{regex.escape(compound)}[+~]", selector):
                    names.update(regex.findall(r"(?<![:\w(-])[\w-]+|[.#][\w-]+", compound))
    return names


def mark(root: Element, text: str, owners: Owners, fixed: set[str]) -> list[Target]:
    """Mark the sentences, and list their elements in the page's order.

    `text` is the page's as the book's reader saw it, and `owners` belongs to that. An element that one of the names in
    `fixed` stands for keeps its parent.
    """
    slots = [(each, side) for each, side in _slots(root) if getattr(each, side)]
    own_text = "".join(getattr(each, side) for each, side in slots)
    owners = _aligned(owners, text, own_text)
    marker, offset = _Marker(root, fixed), 0
    for element, side in slots:
        length = len(getattr(element, side))
        marker.cut(element, side, owners[offset : offset + length])
        offset += length
    marker.gather(root)
    body = next(root.iter("{*}body"), root)
    targets = list(marker.targets_in(body) if name_of(root) == "html" else marker.whole(root))
    etree.strip_tags(root, _TEXT)
    etree.cleanup_namespaces(root, keep_ns_prefixes=[prefix for prefix in marker.prefixes if prefix])
    return targets


def _slots(element: Element) -> Iterator[tuple[Element, str]]:
    """Yield the places in which lxml keeps text, in the page's order."""
    if name_of(element):
        yield element, "text"
    for child in element:
        yield from _slots(child)
        yield child, "tail"


def _aligned(owners: Owners, text: str, other: str) -> Owners:
    """Carry the owners over to the text of another parser, which differs at the page's edges and in its scripts."""
    result = np.full(len(other), NOBODY, np.int32)
    for block in Levenshtein.opcodes(text, other, score_hint=64).as_matching_blocks():
        result[block.b : block.b + block.size] = owners[block.a : block.a + block.size]
    return result


class _Marker:
    def __init__(self, root: Element, fixed: set[str]) -> None:
        self._ids = Ids(root)
        self._fixed = fixed
        self._owners: dict[Element, set[int]] = {}  # of the words in each element
        self.prefixes = {prefix for each in root.iter("{*}*") for prefix in each.nsmap}

    def cut(self, element: Element, side: str, owners: Owners) -> None:
        """Turn a text into elements, one for each sentence in it and for what is between them."""
        text = getattr(element, side)
        setattr(element, side, None)
        edges = [0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), len(text)]
        last = element if side == "tail" else None
        for start, end in itertools.pairwise(edges):
            stretch = etree.Element(_TEXT)
            stretch.text = text[start:end]
            self._owners[stretch] = {int(owners[start])} - {NOBODY} if text[start:end].strip() else set()
            if last is None:
                element.insert(0, stretch)
            else:
                last.addnext(stretch)
            last = stretch

    def gather(self, element: Element) -> set[int]:
        if element not in self._owners:
            self._owners[element] = set().union(*map(self.gather, element))
        return self._owners[element]

    def whole(self, element: Element) -> Iterator[Target]:
        for sentence in sorted(self._owners[element]):
            yield self._target(element, sentence)

    def targets_in(self, parent: Element) -> Iterator[Target]:
        run: list[Element] = []  # of children that one span can hold
        for child in list(parent):
            owners, may_move = self._owners[child], self._may_move(child)
            if run and (not may_move or (owners and owners != self._owners[run[0]])):
                yield self._wrapped(run)
                run = []
            if may_move and len(owners) < 2:
                run += [child] if run or owners else []
            elif name_of(child) in _TAKES_NO_SPAN or (len(owners) == 1 and _is_one_unit(child)):
                yield from self.whole(child)
            elif owners:
                yield from self.targets_in(child)
        if run:
            yield self._wrapped(run)

    def _may_move(self, element: Element) -> bool:
        if element.tag == _TEXT or not name_of(element):
            return True
        names = {name_of(element), f"#{element.get('id')}", *(f".{each}" for each in element.get("class", "").split())}
        return not names & self._fixed and not any(name_of(each) in _BLOCKS for each in element.iter())

    def _wrapped(self, run: list[Element]) -> Target:
        [sentence] = self._owners[run[0]]
        while not self._owners[run[-1]]:
            run.pop()
        if len(run) == 1 and run[0].tag != _TEXT:
            return self._target(run[0], sentence)
        span = etree.Element(f"{{{XHTML}}}span", {"class": SENTENCE_CLASS})
        run[0].addprevious(span)
        span.extend(run)
        return self._target(span, sentence)

    def _target(self, element: Element, sentence: int) -> Target:
        letters = sum(map(str.isalnum, "".join(element.itertext())))
        return Target(self._ids.of(element, "sentence"), sentence, letters)


def _is_one_unit(element: Element) -> bool:
    """Tell whether it is a row, or has no blocks inside, some of which might not be spoken."""
    return name_of(element) == "tr" or not any(name_of(each) in _BLOCKS for each in element.iterdescendants())
