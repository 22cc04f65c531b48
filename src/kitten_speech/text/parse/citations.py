"""Tells the mark of a source, such as [3], from a number that belongs to the sentence. `raised` judges raised ones.

A mark that is spoken is a blemish, and an amount that is dropped is a fault. So whatever could be either is spoken.
"""

from collections.abc import Container

import regex

from kitten_speech.text.normalize.spans import compiled, followed_by, match, preceded_by
from kitten_speech.text.parse.raised import CONTEXT_CHARS, STOP, is_a_raised_mark

CITATION = "citation mark"
_SOURCES = r"[1-9][0-9]{0,2}(?:(?:, ?|; | ?[-\u2013] ?)[1-9][0-9]{0,2}){0,12}"
_NUMBERED = rf"\[(?:{_SOURCES}|\[{_SOURCES}\])\](?:\((?:https?:|#)[^\s()]*+(?:\([^\s()]*\)[^\s()]*)?\))?"
_ALWAYS_A_MARK = (
    r"\[(?:\^[0-9]{1,4}\^?|(?<=\S\[)\^[\w-]{1,40}"
    r"|(?i:(?:citation|clarification|verification) needed|cite_(?:start|end))"
    r"|(?i:cite|citation|oaicite)[ :_]{0,2}[0-9][0-9, ]{0,40}|(?<=\w[.,]\[)[a-h]|(?<=\w\[)edit)\](?!\()"
)
_NAMED_SOURCE = r"\[(?i:source|ref|note|doc|web)[ :_]{0,2}[0-9][0-9, ]{0,40}\](?!\()"
_ASKS_FOR_A_VALUE = (
    r"\b(?i:see|in|of|is|are|was|were|to|by|from|as|and|or|on|at|press|type|enter|dial|choose|select|take|read|code"
    r"|option|list|array|vector|interval|range|shape|returns?|gives?|prints?|becomes|equals|like|input|output|sort) "
    r"|[=:(] ?|^|\n"
)
_VARIABLE = (
    r"\b(?:\p{L}|\w{1,30}[_.]\w{1,30}|\p{Ll}{1,30}\p{Lu}\w{0,30}|arr|args|argv|array|list|items|nums|numbers|values|names|scores|data|row"
    r"|buf|str|matrix|grid|size|index|item|element|slot|value|results?)(?:\[\w{1,20}\]){0,4}"
)
_SHORT_LABEL = r"\b(?i:no|nr|fig|pp?|vol|ch|eq|sec|approx|ca)\. ?"
_CLAUSE_END = r"[.,;\u3002\uff0c](?!\d)|\n|$"

_SUPERSCRIPT = r"[\u2070\u00b9\u00b2\u00b3\u2074-\u2079]"
# Marks that Markdown has no part in: raised digits, and those that chat models write between wide brackets.
_OUTSIDE_MARKDOWN = (
    r"\u3010(?:[^\u3010\u3011]{0,80}\u2020[^\u3010\u3011]{0,200}|[0-9]{1,3}:[0-9]{1,3})\u3011"
    rf"|(?<=\S)(?:\u3010[0-9, ]{{1,12}}\u3011)++(?={_CLAUSE_END})|(?<=[.,])(?:\u3010[0-9, ]{{1,12}}\u3011)++"
    rf"|(?P<raised>{_SUPERSCRIPT}++(?:[,\u02d2\u207b]{_SUPERSCRIPT}++)*+)(?![\p{{Latin}}/\u2044])"
)
_PLAIN_DIGITS = str.maketrans("\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079", "0123456789")


def listed_sources(text: str) -> set[str]:
    """Find the numbers that the text's own list of sources has, as in "[1] https://example.com"."""
    heading = compiled(r"(?im)^[#* ]*+(?:sources|references|citations|bibliography)[*: ]*+$").search(text)
    lines = compiled(r"(?m)^[-* ]{0,4}\[([0-9]{1,3})\](.*)").finditer(text)
    return {line[1] for line in lines if "://" in line[2] or (heading and line.start() > heading.start())}


def end_of_bracketed_marks(text: str, at: int, sources: Container[str]) -> int | None:
    """Find the end of the marks that start with the square bracket at `at`. None if that starts no mark."""
    first = match(rf"{_ALWAYS_A_MARK}|(?P<source>{_NAMED_SOURCE})|(?P<number>{_NUMBERED})", text, at)
    if not first:
        return None
    more = match(rf"(?:,? ?{_NUMBERED}){{0,40}}+", text, first.end())
    assert more is not None
    if first["source"] or first["number"]:
        if preceded_by(rf"{_ASKS_FOR_A_VALUE}|{_VARIABLE}|{_SHORT_LABEL}", text, at):
            return None
        if first["number"] and not _is_placed_as_a_mark(text, at, more.end(), sources):
            return None
    return more.end()


def _is_placed_as_a_mark(text: str, start: int, end: int, sources: Container[str]) -> bool:
    """Judge numbers in brackets. "Take [2] tablets" and "Go to gate [7]." have none of a mark's signs."""
    written = text[start:end]
    if preceded_by(STOP, text, start) or (written.startswith("[[") and "](" in written):
        return True
    if preceded_by(rf"{STOP} ", text, start) and ("](" in written or written.count("[") > 1):
        return True
    if preceded_by(r"\p{L}\. ", text, start) and followed_by(r"\n|$", text, end):
        return True
    if not followed_by(_CLAUSE_END, text, end):
        return preceded_by(r"[0-9]{4}|[%)\u201d]", text, start)
    is_listed = regex.findall(r"[0-9]+", written)[0] in sources
    return is_listed or "][" in written or preceded_by(r"[\w%)\"\u201d]", text, start)


def marks_outside_markdown(text: str, before: str) -> list[regex.Match[str]]:
    """Find the marks in a run of plain text, which follows `before`."""

    def is_a_mark(found: regex.Match[str]) -> bool:
        context = (before + text[max(found.start() - CONTEXT_CHARS, 0) : found.start()])[-CONTEXT_CHARS:]
        return not found["raised"] or is_a_raised_mark(context, found["raised"].translate(_PLAIN_DIGITS))

    return list(filter(is_a_mark, compiled(_OUTSIDE_MARKDOWN).finditer(text)))
