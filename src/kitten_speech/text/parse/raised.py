"""Tells what raised text is: a power, a fraction, a price's cents, an ordinal's ending or a note's mark."""

import functools
from collections.abc import Container

import regex

from kitten_speech.text import source
from kitten_speech.text.normalize.english import tables
from kitten_speech.text.normalize.spans import any_of, followed_by, preceded_by

CONTEXT_CHARS = 40  # beside raised text, which show what it is
STOP = r"(?:(?:[\p{L}%)\]\"\u201d]|[0-9]{4})[.,;!?\u3002\uff0c]|[1-9]0*\.)[\"\u201d\u2019)]?"
_SYMBOL_MARK = regex.compile(r"[*\u2020\u2021\u00a7\u00b6]{1,3}")
_MARKS = regex.compile(r"[\[(]?(?:\d{1,4}(?:[,\u2013-] ?\d{1,4})*|[a-z]|[ivxl]{1,7})[\])]?")
_ENDINGS = regex.compile(r"(?i)st|nd|rd|th|e|er|re|[e\u00e8]re|[e\u00e8]me")
_ABBREVIATION = regex.compile(r"(?:\bM\^(?:lles?|mes?|gr)|\b[DM]\^rs?|\bSt?\^te?|\b[IVXL]{2,}\^(?:e|\u00e8me)|\^th)$")
_EXPONENT_OR_ORDINAL = regex.compile(r"(?:\p{L}\.?\^[-\u2212]?[0-9]{1,2}|[0-9]\^(?:st|nd|rd|th))$")
_DENOMINATOR = regex.compile(r" ?[/\u2044\u2215] ?(\d{1,4})")
_FRACTION = regex.compile(r"\d{1,3}[/\u2044]\d{1,3}|\p{No}")
_CURRENCY = r"(?:\p{Sc}|\b(?:USD|EUR|GBP|CHF|CAD|AUD|INR|dollars|euros?|pounds)\b)"
_PRICE = regex.compile(rf"{_CURRENCY} ?\d[\d,]*(?P<point>\.)?$")
_CENTS = regex.compile(r"[.,]?\d\d")
_QUANTITIES = """
    meters? metres? inch inches foot feet yards? miles? units? seconds? radius diameter length width height side
    distance speed velocity sin cos tan sec log exp chi pi mc ft mi yd two three ten
"""
_TAKES_A_POWER = regex.compile(
    r"(?:(?<![\p{L}'\u2019])(?:(?!I)\p{L}|[cdkmn\u00b5]m|(?<=\d ?|/)\p{L}{2})"  # a symbol or a unit
    r"|\d ?(?:ft|in|yd|mi)\."
    rf"|(?i:(?<!\p{{L}})(?:kilo|centi|milli)?(?:{'|'.join(_QUANTITIES.split())}))"
    r"|[=\u00d7\u00f7*+] ?\p{L}+"  # a word in a formula
    r"|(?<![\d,.]|\p{Sc} ?)\d{1,3}(?:\.\d+)?"
    r"|\([^()]*(?:[+\u00d7\u00f7*=]| [-\u2212/] )[^()]*\)"
    r"|[(\[](?:(?!\p{L}{4}|\d{4})[^()\[\]])*[)\]]|\)\))$"  # brackets without words or years
)
_YEAR = regex.compile(r"\b(?:in|by|from|since|until|year|\p{Lu}\p{Ll}+) (?:1\d|20)\d\d$")
_PUNCTUATION = regex.compile(r"[.,;:!?\"'\p{Pf}]$")
_BEFORE_A_VERSE = regex.compile(r"(?:^|[.,;:!?\"'\p{Pf}])\s*$")
_A_WORD = regex.compile(r"\p{Ll}{2}|\s*[\p{Pi}\"']?(?:\p{Lu}\p{Ll}|[AIO] )")  # and not the C of carbon 14
_NUMBER_WORD = (
    r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty|hundred|thousand|\w+illion)"
)
# A 2 or a 3 after one of these may be a power, or a mark if the document has such a note.
_MAY_TAKE_A_POWER = """
    alpha beta gamma delta sigma theta omega lambda radius length width height side base distance speed velocity time
    mass area unit pixel block sine cosine energy force power current voltage temperature pressure
    frequency diameter depth error value number dollar euro pound cent point day week month year
"""


class RaisedText:
    """Reads the raised texts of one document in order, since the marks of notes count up."""

    def __init__(self, first_mark: int = 1) -> None:
        self._next_mark = first_mark  # a higher number than this is not taken for a mark by its count

    def read(self, before: str, raised: str, after: str, notes: Container[str]) -> str | None:
        """Return what to say for the raised text, or None if it is a note's mark.

        `before` and `after` are the text beside it, and `notes` has the marks that notes nearby start with.
        """
        before, raised = before[-CONTEXT_CHARS:], raised.strip()
        if _SYMBOL_MARK.fullmatch(raised):
            return None
        if not any(map(str.isalnum, raised)) or _ABBREVIATION.search(f"{before}^{raised}"):
            return raised
        if said := _as_part_of_a_number(before, raised, after, notes):
            return said
        is_a_mark = _MARKS.fullmatch(raised) is not None
        if _TAKES_A_POWER.search(before) and not (is_a_mark and regex.search(r"^\[|,", raised)):
            return _power(raised, after)
        if is_a_mark and self._refers_to_a_note(before, raised, after, notes):
            self._next_mark = max([self._next_mark, *(int(mark) + 1 for mark in regex.findall(r"\d+", raised))])
            return None
        is_a_square = raised in ("2", "3") and before[-1:].isalpha() and not is_a_raised_mark(before, raised)
        is_negative = regex.fullmatch(r"[-\u2212\u2013]\d+", raised) and before[-1:].isalpha()
        if is_a_square or is_negative or (regex.search(r"[\d)]$", before) and not _PRICE.search(before)):
            return _power(raised, after)
        return " " + raised + (" " if after[:1].isalnum() else "")

    def _refers_to_a_note(self, before: str, raised: str, after: str, notes: Container[str]) -> bool:
        first = regex.findall(r"\w+", raised)[0]
        counts_up = first.isdecimal() and 0 < int(first) <= self._next_mark
        if not before.strip() or before[-1].isspace():
            starts_a_verse = counts_up and _BEFORE_A_VERSE.search(before) and _A_WORD.match(after)
            return bool(starts_a_verse) or (first in notes and not after[:1].isalnum() and bool(before.strip()))
        if _PUNCTUATION.search(before) or _YEAR.search(before) or regex.search(r"[\[,]", raised):
            return True
        return first in notes or (counts_up and (first == "1" or not before[-1].isdecimal()))


def read_without_notes(before: str, raised: str, after: str) -> str | None:
    """Do as `RaisedText.read` for a request's text. It may be one sentence, so no notes or counting show a mark."""
    if is_a_raised_mark(before, raised.strip()) or regex.fullmatch(r"\[[0-9]{1,3}\]", raised.strip()):
        return None
    said = RaisedText(first_mark=0).read(before, raised, after, ())
    takes_a_caret = (said or "").startswith("^") or _EXPONENT_OR_ORDINAL.search(f"{before}^{raised.strip()}")
    return "^" + raised.rstrip() if takes_a_caret else said


def is_a_raised_mark(before: str, raised: str) -> bool:
    """Tell whether raised digits after this text point to a note, because they cannot be a power."""
    end = len(before)
    if not followed_by(r"\[?[0-9][-0-9,\u2013\u02d2\u207b ]*\]?$", raised, 0):
        return False
    if preceded_by(r"[0-9] ?(?:ft|in|yd|mi|[cdkm]?m|sec|s)\.", before, end) and raised in ("2", "3"):
        return False
    if preceded_by(rf"{STOP}|\p{{L}}[:\"\u201d]", before, end):
        return True
    if not preceded_by(r"\p{L}\p{Ll}{3}", before, end) or preceded_by(rf"\b{_NUMBER_WORD}", before, end):
        return False
    if raised == "1" or len(raised) > 1:
        return True
    if preceded_by(
        rf"\b(?i:{_measures()})s?|(?:[0-9=+*/\u00d7]|\b{_NUMBER_WORD}|\bper|\btimes) ?\p{{L}}+", before, end
    ):
        return False
    return preceded_by(r"\w \p{Lu}\p{Ll}+|[^su]s", before, end)  # a name, or a plural


@functools.cache
def _measures() -> str:
    units = {name.split()[-1] for unit in tables.units().values() for name in (unit.singular, unit.plural)}
    return rf"{any_of([*units, *_MAY_TAKE_A_POWER.split()])}|\w*metre"


def is_a_numerator(raised: str, after: str) -> bool:
    return raised.isdecimal() and _DENOMINATOR.match(after) is not None


def _as_part_of_a_number(before: str, raised: str, after: str, notes: Container[str]) -> str:
    """Return what to say for a fraction, a price's cents, a degree sign or an ordinal's ending, or else nothing."""
    follows_a_digit = before[-1:].isdecimal()
    if len(raised) < 5 and is_a_numerator(raised, after):
        is_proper = int(raised) < int(_DENOMINATOR.findall(after)[0])
        if is_proper if follows_a_digit else not _TAKES_A_POWER.search(before):
            return " " + raised
    if _FRACTION.fullmatch(raised) and (follows_a_digit or not _TAKES_A_POWER.search(before)):
        return " " + raised
    if _CENTS.fullmatch(raised):
        price = _PRICE.search(before)
        if price and raised not in notes:
            return raised[-2:] if price["point"] else "." + raised[-2:]
        if follows_a_digit and (not raised.isdecimal() or regex.match(rf"\s?{_CURRENCY}", after)):
            return "." + raised[-2:]
    if regex.search(r"\d ?$", before) and raised in ("o", "0") and regex.match(r" ?[CF]\b", after):
        return source.in_place_of(raised, "\u00b0")
    if follows_a_digit and raised == "o":
        return source.in_place_of(raised, "\u00ba")
    return raised if follows_a_digit and _ENDINGS.fullmatch(raised) else ""


def _power(exponent: str, after: str) -> str:
    exponent = exponent.replace("\u2013", "-")
    if not regex.fullmatch(r"[-+\u2212]?[\w.]+|\(.*\)", exponent):
        exponent = f"({exponent})"
    return f"^{exponent} " if after[:1].isalnum() else f"^{exponent}"
