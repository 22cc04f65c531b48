"""Numbers joined by a colon or a slash: ratios, scores, blood pressures and fractions."""

from dataclasses import dataclass

from kitten_speech.text.normalize.english.numbers import DECIMAL, Fraction, Number, Year
from kitten_speech.text.normalize.spans import Span, Value, compiled, followed_by, match, preceded_by

_RATIO_CUE = r"(?i)\b(?:ratios?|dilut\w+|scaled?|odds|aspect|mix\w*|titers?|titres?|brew\w*|leverage|parts)\b"
_CLOCK_CUE = r"\b(?i:until|till|before|after|around|by|since|from|for|(?<!(?:dilut|mix|brew)\w* (?:it )?)at) "
_SCORE_CUE = (
    r"(?i)\b(?:scor\w+|rat(?:ed|ing|es?)|gave|gives?|got|gets?|grade[ds]?|marks?|stars?|points|pain|test|quiz)\b"
)
_PRESSURE_CUE = r"(?i)\b(?:pressure|bp|mm ?hg|systolic|hypertension|hypotension)\b"
_PART_CUE = r"\b(?i:page|step|part|slide|episode|question|chapter|item|round|epoch|attempt|day|lap)s? "
_SAID_AS_TWO_NUMBERS = ("24/7", "9/11", "20/20", "7/11")


@dataclass(frozen=True)
class Ratio:
    terms: tuple[Value, ...]
    joined_by: str  # "to", "out of", "over", "of", or nothing

    def words(self) -> str:
        return f" {self.joined_by} ".join(term.words() for term in self.terms)


def read_ratio(text: str, at: int) -> Span[Ratio] | None:
    found = match(
        rf"(?P<term>{DECIMAL})(?::(?P<term>{DECIMAL}))++|(?P<term>{DECIMAL})(?: : (?P<term>{DECIMAL}))++", text, at
    )
    if not found:
        return None
    if match(r"[0-9]{1,2}(?::[0-5][0-9]){1,2}(?:\.[0-9]+)?$", found[0], 0):  # it could be a time
        is_clock = ":0" in found[0] or found[0].count(":") == 2 or followed_by(r" ?(?i:[ap]\.?m)\b", text, found.end())
        nearby = text[max(at - 40, 0) : found.end() + 20]
        if is_clock or preceded_by(_CLOCK_CUE, text, at) or not compiled(_RATIO_CUE).search(nearby):
            return None
    terms = tuple(map(Number.parse, found.captures("term")))
    is_verse = preceded_by(r"(?<=[\w,] )\p{Lu}\p{Ll}+ |\b(?:Genesis|Psalms?|John|Matthew|Luke|Romans) ", text, at)
    if is_verse and not compiled(_RATIO_CUE).search(text):
        return Span(at, found.end(), Ratio(terms, ""))
    return Span(at, found.end(), Ratio(terms, "to"))


def read_slashed(text: str, at: int) -> Span[Value] | None:
    """Read numbers with a slash. None for an everyday fraction, which is a number and so may have a unit."""
    found = match(rf"(?<![0-9]/|\p{{L}}-)({DECIMAL})(?:/| / )({DECIMAL})(?i:(th|rd|nd)s?\b)?(?!/[0-9])", text, at)
    if not found or max(len(found[1]), len(found[2])) > 12:
        return None
    above, below = Number.parse(found[1]), Number.parse(found[2])
    if not found[3] and followed_by(r" ?=", text, found.end()) and above.magnitude > below.magnitude:
        return Span(at, found.end(), Ratio((above, below), "divided by"))
    if _is_season(above, below):
        second = Year(int(below.whole)) if len(below.whole) == 4 else below
        return Span(at, found.end(), Ratio((Year(int(above.whole)), second), ""))
    joined_by = None if found[3] else _joining_word(text, at, found.end(), above, below)
    if joined_by is not None:
        return Span(at, found.end(), Ratio((above, below), joined_by))
    if not (above.is_integer and below.is_integer) or above.magnitude >= below.magnitude:
        return Span(at, found.end(), Ratio((above, below), "over"))
    if not found[3] and match(r"[1-9]/(?:[2-9]|1[026])$|[1-9][0-9]?/(?:16|32|64)$", found[0], 0):
        return None
    return Span(at, found.end(), Fraction(int(above.whole), int(below.whole)))


def _joining_word(text: str, start: int, end: int, above: Number, below: Number) -> str | None:
    top, bottom = above.magnitude, below.magnitude
    nearby = text[max(start - 40, 0) : end + 20]
    if compiled(_PRESSURE_CUE).search(text) and top > bottom >= 20:
        return "over"
    if top <= bottom and preceded_by(_PART_CUE, text, start):
        return "of"
    is_a_part = followed_by(r" (?:of|cups?|tsp|tbsp|teaspoons?|tablespoons?|inch|mile|lb|oz)\b|[\"\u201d]", text, end)
    is_scored = compiled(_SCORE_CUE).search(nearby) is not None
    if top <= bottom and not is_a_part:
        if bottom in (10, 100) or top == bottom == 5 or (above.decimals and bottom in (4, 5, 20)):
            return "out of"
        if is_scored and bottom >= 5 and not followed_by(r" (?:vision|chance|split|odds|mix)", text, end):
            return "out of"
    if text[start:end] in _SAID_AS_TWO_NUMBERS or top + bottom == 100 or top == bottom > 9:
        return ""
    if followed_by(" vision", text, end):
        return ""
    return None


def _is_season(first: Number, second: Number) -> bool:
    """Tell whether two years follow each other, as in "2023/24" or "2023/2024"."""
    if not (first.is_integer and second.is_integer and 1800 <= first.magnitude < 2100):
        return False
    return second.whole in (str(int(first.whole) + 1), str(int(first.whole) + 1)[2:])
