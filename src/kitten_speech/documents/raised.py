"""Tells what raised text is: a power, a fraction, a price's cents, an ordinal's ending or a note's mark."""

from collections.abc import Container

import regex

from kitten_speech.text.parse.citations import is_a_raised_mark

_SYMBOL_MARK = regex.compile(r"[*\u2020\u2021\u00a7\u00b6]{1,3}")
_MARKS = regex.compile(r"[\[(]?(?:\d{1,4}(?:[,\u2013-] ?\d{1,4})*|[a-z]|[ivxl]{1,7})[\])]?")
_ENDINGS = regex.compile(r"(?i)st|nd|rd|th|e|er|re|[e\u00e8]re|[e\u00e8]me")
_ABBREVIATION = regex.compile(r"(?:\bM\^(?:lles?|mes?|gr)|\b[DM]\^rs?|\bSt?\^te?|\b[IVXL]{2,}\^(?:e|\u00e8me)|\^th)$")
_DENOMINATOR = regex.compile(r" ?[/\u2044\u2215] ?(\d{1,4})")
_FRACTION = regex.compile(r"\d{1,3}[/\u2044]\d{1,3}|\p{No}")
_CURRENCY = r"(?:\p{Sc}|\b(?:USD|EUR|GBP|CHF|CAD|AUD|INR|dollars|euros?|pounds)\b)"
_PRICE = regex.compile(rf"{_CURRENCY} ?\d[\d,]*(?P<point>\.)?$")
_CENTS = regex.compile(r"[.,]?(\d\d)")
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
CONTEXT_CHARS = 40


class RaisedText:
    """Reads the raised texts of one document in order, since the marks of notes count up."""

    def __init__(self) -> None:
        self._highest_mark = 0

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
            self._highest_mark = max([self._highest_mark, *map(int, regex.findall(r"\d+", raised))])
            return None
        is_a_square = raised in ("2", "3") and before[-1:].isalpha() and not is_a_raised_mark(before, raised)
        is_negative = regex.fullmatch(r"[-\u2212\u2013]\d+", raised) and before[-1:].isalpha()
        if is_a_square or is_negative or (regex.search(r"[\d)]$", before) and not _PRICE.search(before)):
            return _power(raised, after)
        return f" {raised} " if after[:1].isalnum() else f" {raised}"

    def _refers_to_a_note(self, before: str, raised: str, after: str, notes: Container[str]) -> bool:
        first = regex.findall(r"\w+", raised)[0]
        counts_up = first.isdecimal() and 0 < int(first) <= self._highest_mark + 1
        if not before.strip() or before[-1].isspace():
            starts_a_verse = counts_up and _BEFORE_A_VERSE.search(before) and _A_WORD.match(after)
            return bool(starts_a_verse) or (first in notes and not after[:1].isalnum() and bool(before.strip()))
        if _PUNCTUATION.search(before) or _YEAR.search(before) or regex.search(r"[\[,]", raised):
            return True
        return first in notes or (counts_up and (first == "1" or not before[-1].isdecimal()))


def is_a_numerator(raised: str, after: str) -> bool:
    return raised.isdecimal() and _DENOMINATOR.match(after) is not None


def _as_part_of_a_number(before: str, raised: str, after: str, notes: Container[str]) -> str:
    """Return what to say for a fraction, a price's cents, a degree sign or an ordinal's ending, or else nothing."""
    follows_a_digit = before[-1:].isdecimal()
    if len(raised) < 5 and is_a_numerator(raised, after):
        is_proper = int(raised) < int(_DENOMINATOR.findall(after)[0])
        if is_proper if follows_a_digit else not _TAKES_A_POWER.search(before):
            return f" {raised}"
    if _FRACTION.fullmatch(raised) and (follows_a_digit or not _TAKES_A_POWER.search(before)):
        return f" {raised}"
    if cents := _CENTS.fullmatch(raised):
        price = _PRICE.search(before)
        if price and raised not in notes:
            return cents[1] if price["point"] else f".{cents[1]}"
        if follows_a_digit and (not raised.isdecimal() or regex.match(rf"\s?{_CURRENCY}", after)):
            return f".{cents[1]}"
    if regex.search(r"\d ?$", before) and raised in ("o", "0") and regex.match(r" ?[CF]\b", after):
        return "\u00b0"
    if follows_a_digit and raised == "o":
        return "\u00ba"
    return raised if follows_a_digit and _ENDINGS.fullmatch(raised) else ""


def _power(exponent: str, after: str) -> str:
    exponent = exponent.replace("\u2013", "-")
    if not regex.fullmatch(r"[-+\u2212]?[\w.]+|\(.*\)", exponent):
        exponent = f"({exponent})"
    return f"^{exponent} " if after[:1].isalnum() else f"^{exponent}"
