"""Abbreviations, and words with a part in parentheses."""

import functools

from kitten_speech.text.normalize.english import tables
from kitten_speech.text.normalize.english.context import FUNCTION_WORD, past_dot
from kitten_speech.text.normalize.english.units import read_unit
from kitten_speech.text.normalize.spans import Span, Words, any_of, followed_by, match, preceded_by

_ALWAYS_A_TITLE = ("Mr", "Mrs", "Ms", "Dr", "Prof", "Sgt", "Capt", "Lt", "Cpl", "Cmdr", "St", "Mt")
_OPTIONAL_LETTERS = r"(?<!\w)\((\p{L}{1,5})-?\)(\p{Ll}{2,})|(\p{L}+)\((\p{Ll}{1,2})\)(\p{Ll}+)"  # "(re)do"
_TEMPERATURE_SCALES = {"C": "Celsius", "F": "Fahrenheit"}


@functools.cache
def _pattern(place: str) -> str:
    return rf"{any_of(tables.abbreviations(place))}(?:(?<=/)(?= )|(?<!/)(?![\w'\u2019/-]))"


def _find(place: str, text: str, at: int) -> tuple[str, str, int] | None:
    """Return the abbreviation at `at` as it is written and spoken, and its end."""
    found = match(_pattern(place), text, at)
    return (found[0], tables.abbreviations(place)[found[0]], found.end()) if found else None


def read_abbreviation(text: str, at: int) -> Span[Words] | None:
    if found := _find("title", text, at):
        written, spoken, end = found
        dot = r"\.?" if written in _ALWAYS_A_TITLE else r"\."
        if name := match(rf"{dot}(?= (?:(?!{FUNCTION_WORD}\P{{L}})\p{{Lu}}|(?:and|&) Mrs?\b|Will\b|May\b))", text, end):
            return Span(at, name.end(), Words(spoken))
    if found := _find("label", text, at):
        written, spoken, end = found
        dot = r"\.?" if written in ("pp", "Fig", "Vol", "Apt", "ext", "Ext", "Ch") else r"\."
        if number := match(rf"{dot}(?= ?[0-9]| [IVX]+\b(?<! I))", text, end):
            return Span(at, number.end(), Words(f", {spoken}" if spoken == "extension" else spoken))
    if found := _find("anywhere", text, at):
        written, spoken, end = found
        never_last = spoken in ("versus", "approximately", "for example", "that is", "also known as", "department")
        is_inside = never_last and followed_by(r"\.[ ,]", text, end)
        return Span(at, end + 1 if is_inside else past_dot(text, end), Words(spoken))
    if found := _find("dotted", text, at):
        _, spoken, end = found
        if followed_by(r"\.", text, end):
            return Span(at, past_dot(text, end), Words(spoken))
    if found_v := match(r"(?<=\p{Lu}\p{L}+ )v\.(?= \p{Lu})", text, at):
        return Span(at, found_v.end(), Words("versus"))
    return None


def read_initials(text: str, at: int) -> Span[Words] | None:
    """Read "U.S.A." and "C. S. Lewis". Their dots would be heard as the ends of sentences."""
    found = match(r"\p{Lu}(?:\.\p{Lu})+\b|\p{Lu}(?:\. \p{Lu})+(?=\. \p{Lu})", text, at)
    if not found:
        return None
    before_a_name = followed_by(rf"\. (?!{FUNCTION_WORD})\p{{Lu}}", text, found.end())
    end = found.end() + 1 if before_a_name else past_dot(text, found.end())
    return Span(at, end, Words("".join(filter(str.isalpha, found[0]))))


def read_unit_without_number(text: str, at: int) -> Span[Words] | None:
    if found_scale := match(r"(?<=\bdegrees? )[CF]\b", text, at):
        return Span(at, found_scale.end(), Words(_TEMPERATURE_SCALES[found_scale[0]]))
    found = read_unit(text, at)
    if not found:
        return None
    unit, end = found
    if preceded_by(r"[\w/.]", text, at) or followed_by(r"[\w'\u2019]", text, end):
        return None
    symbol = text[at:end].rstrip(".")
    is_exact = symbol in tables.units() or symbol.startswith(("sq", "fl"))
    if preceded_by(r"\bper ", text, at) and is_exact and symbol not in ("in", "A", "U"):
        return Span(at, end, Words(unit.singular))
    if not is_exact or not (unit.alone or " " in symbol):
        return None
    is_one = preceded_by(r"\b(?i:an?|one|each|every|half|1) (?:\p{Ll}+ )??", text, at) and not symbol.endswith("s")
    return Span(at, end, Words(unit.singular if is_one else unit.plural))


def read_parenthesized(text: str, at: int) -> Span[Words] | None:
    if found := match(r"(\p{L}{2,})\((?i:(s|es|ren|e?n|x|ies))\)(?!\w)", text, at):  # "file(s)"
        word = found[1]
        ending = found[2]
        if ending.lower() == "ies":
            word = word[:-1]
        if ending.lower() not in ("x", "n") or word.endswith(("eau", "ma")):
            unit = tables.units().get(word)
            return Span(at, found.end(), Words(unit.plural if unit and unit.kind == "time" else word + ending))
    if found := match(r"\(([sS])\)he\b", text, at):
        return Span(at, found.end(), Words(f"{found[1]}he or he"))
    if found := match(_OPTIONAL_LETTERS, text, at):
        return Span(at, found.end(), Words("".join(filter(None, found.groups()))))
    if found := match(r"([fghOP]|sin|cos|tan|log|ln|exp|sqrt)\((?=[^\s)])", text, at):
        name = {"sin": "sine", "cos": "cosine", "tan": "tangent", "sqrt": "square root"}.get(found[1], found[1])
        return Span(at, found.end(), Words(f"{name} of"))
    if found := match(r"(?<=[0-9]|[0-9]\(\w{1,3}\))\((\p{L})\)|(?<=\w)\(\)", text, at):  # "12(a)" and "print()"
        return Span(at, found.end(), Words(found[1].upper() if found[1] else " "))
    return None
