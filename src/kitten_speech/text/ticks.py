"""Ticks and crosses. One that fills a table's cell, or is all that follows a label, is a yes or a no."""

import html

import regex

from kitten_speech.text.omission import Omission, OnOmission
from kitten_speech.text.spans import compiled, followed_by, preceded_by

TICK, CROSS = "\u2713", "\u2717"  # the two that a block may hold
_TICKS = "\u2713\u2714\u2705\u2611\U0001f5f8\U0001f5f9"
_CROSSES = "\u2715\u2716\u2717\u2718\u274c\u274e\u2612\u2610\u26d4\U0001f6ab\U0001f5d9\U0001f5f4\U0001f5f6"
_SHORTCODES = {":white_check_mark:": TICK, ":heavy_check_mark:": TICK, ":x:": CROSS}  # GitHub's
_MARK = (
    rf"[{_TICKS}{_CROSSES}](?:[\ufe0e\ufe0f{_TICKS}{_CROSSES}])*+|&#?\w{{1,9}};|(?<![\w:])(?:{'|'.join(_SHORTCODES)})"
    r"|(?<=[^\d\s|] {0,40}\| {0,40})[\u00d7\u221a](?= {0,40}\|)"  # signs of arithmetic, anywhere else
)
_DRESS = r"(?:[ \u00a0*_`]|</?(?:b|i|em|strong|span|center|p)\b[^<>]{0,200}>){0,60}"
_CELL_START = rf"(?:[|,:\t]|<t[dh]\b[^<>]{{0,200}}>\s{{0,40}}){_DRESS}"
_CELL_END = r"(?:[|,\t]|\s{0,40}</?t[dhr]\b)"
_YES_AND_NO = {
    "ar": "نعم لا",
    "de": "ja nein",
    "en": "yes no",
    "es": "sí no",
    "fr": "oui non",
    "hi": "हाँ नहीं",
    "it": "sì no",
    "nl": "ja nee",
    "pl": "tak nie",
    "pt": "sim não",
    "ru": "да нет",
    "zh": "是 否",
}


def with_plain_ticks(text: str, on_omission: OnOmission) -> str:
    """Turn each mark that is an answer into TICK or CROSS, and drop those that only adorn the words beside them."""

    def plain(found: regex.Match[str]) -> str:
        mark = _SHORTCODES.get(found[0], html.unescape(found[0]))[0]
        if mark not in f"{_TICKS}{_CROSSES}\u00d7\u221a" or (found[0].startswith("&") and mark in "\u00d7\u221a"):
            return found[0]
        if _is_an_answer(text, *found.span()):
            return TICK if mark in f"{_TICKS}\u221a" else CROSS
        if (
            mark in "\u2715\u2716"
            and preceded_by(r"\d ?", text, found.start())
            and followed_by(r" ?\d", text, found.end())
        ):
            return "\u00d7"
        if found[0] in _SHORTCODES:
            return found[0]
        on_omission(Omission(found[0], "emoji"))
        return " "

    return compiled(_MARK).sub(plain, text)


def _is_an_answer(text: str, start: int, end: int) -> bool:
    if preceded_by(_CELL_START, text, start):
        return followed_by(rf"{_DRESS}(?:{_CELL_END}|[.;(\[\r\n\u00b9\u00b2\u00b3]|<(?:sup|br|/li)|$)", text, end)
    return preceded_by(rf"(?:^|\n){_DRESS}", text, start) and followed_by(_DRESS + _CELL_END, text, end)


def answer(mark: str, language: str) -> str:
    """Say TICK or CROSS in this language, or else in English."""
    yes, no = _YES_AND_NO.get(language, _YES_AND_NO["en"]).split()
    return yes if mark == TICK else no
