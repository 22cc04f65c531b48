"""Counts Word's numbered paragraphs as Word does. The file has only the rules, and none of the numbers."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

import regex

from kitten_speech.text.parse.lists import letters

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
LEVELS = 9
MAX_LABEL_CHARS = 100


def _value(element: Element | None, path: str) -> str | None:
    found = None if element is None else element.find(path)
    return None if found is None else found.get(f"{W}val")


def _number(written: str | None, default: int) -> int:
    return int(written[:9]) if written and written.isdecimal() else default


class WordNumbering:
    def __init__(self, numbering: Element) -> None:
        definitions = {each.get(f"{W}abstractNumId"): each for each in numbering.findall(f"{W}abstractNum")}
        by_style = {_value(each, f"{W}styleLink"): each for each in definitions.values()}
        self._lists: dict[str | None, tuple[Element, Element]] = {}  # each with its definition, which lists may share
        for each in numbering.findall(f"{W}num"):
            if (definition := definitions.get(_value(each, f"{W}abstractNumId"))) is not None:
                link = _value(definition, f"{W}numStyleLink")
                self._lists[each.get(f"{W}numId")] = each, by_style.get(link, definition) if link else definition
        self._counts: dict[Element, dict[int, int]] = {}  # by definition and level
        self._begun: set[tuple[Element, int]] = set()

    def count(self, sources: Iterable[Element]) -> str:
        """Count a paragraph, which is given with its styles, and return its label. A bullet is none."""
        sources = list(sources)
        key = next(filter(None, (_value(each, f"{W}pPr/{W}numPr/{W}numId") for each in sources)), None)
        if key not in self._lists:
            return ""
        own, definition = self._lists[key]
        depth = _number(next(filter(None, (_value(each, f"{W}pPr/{W}numPr/{W}ilvl") for each in sources)), None), 0)

        def override(at: int) -> Element | None:
            return own.find(f"{W}lvlOverride[@{W}ilvl='{at}']")

        def level(at: int) -> Element | None:
            found = own.find(f"{W}lvlOverride[@{W}ilvl='{at}']/{W}lvl")
            return definition.find(f"{W}lvl[@{W}ilvl='{at}']") if found is None else found

        def start(at: int) -> int:
            return _number(_value(override(at), f"{W}startOverride") or _value(level(at), f"{W}start"), 1)

        if depth >= LEVELS:
            return ""
        counts = self._counts.setdefault(definition, {})
        if (own, depth) not in self._begun and _value(override(depth), f"{W}startOverride"):
            counts.pop(depth, None)
        self._begun.add((own, depth))
        counts[depth] = counts[depth] + 1 if depth in counts else start(depth)
        for at in range(depth):
            counts.setdefault(at, start(at))
        for at in [at for at in counts if depth < _number(_value(level(at), f"{W}lvlRestart"), at) and at > depth]:
            del counts[at]

        def said(found: regex.Match[str]) -> str:
            at = int(found[1]) - 1
            number, form = counts.get(at, start(at)), _value(level(at), f"{W}numFmt") or ""
            is_legal = (rules := level(depth)) is not None and rules.find(f"{W}isLgl") is not None
            if form.endswith("Letter") and number > 0 and not is_legal:  # after Z come AA and BB
                return " " + " ".join(letters((number - 1) % 26 + 1) * min((number + 25) // 26, LEVELS))
            return "" if form in ("none", "bullet") else str(number)

        if _value(level(depth), f"{W}numFmt") == "bullet":
            return ""
        label = regex.sub(r"%([1-9])", said, (_value(level(depth), f"{W}lvlText") or "")[:MAX_LABEL_CHARS])
        return " ".join(regex.sub(r"[()\[\]]|\.(?= )", " ", label).split()).strip(" .:-\u2013")
