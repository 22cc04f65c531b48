"""Street addresses, as they are written in the United States."""

from dataclasses import dataclass

from kitten_speech.text.normalize.english import tables
from kitten_speech.text.normalize.english.context import FUNCTION_WORD, past_dot
from kitten_speech.text.normalize.english.numbers import digit_by_digit, in_pairs
from kitten_speech.text.normalize.spans import Span, Words, any_of, followed_by, match, preceded_by

_DIRECTIONS = {"N": "North", "S": "South", "E": "East", "W": "West"}
_STREETS = tables.abbreviations("street")
_STREET = rf"(?i:{any_of([*_STREETS, *_STREETS.values(), 'Way'])})\b"
_NAME = r"(?:\p{Lu}\p{Ll}+|[0-9]+(?:st|nd|rd|th))"
_BEFORE_THE_STREET = rf"(?<![\w.])[0-9]{{1,5}} (?:[NSEW]\.? )?(?:{_NAME} ){{1,3}}"


@dataclass(frozen=True)
class HouseNumber:
    digits: str
    direction: str

    def words(self) -> str:
        number = digit_by_digit(self.digits) if len(self.digits) > 4 else in_pairs(int(self.digits), zero="zero")
        return f"{number} {self.direction}".strip()


def read_house_number(text: str, at: int) -> Span[HouseNumber] | None:
    found = match(
        rf"([0-9]{{1,5}})(?: ([NSEW])\.?)?(?=(?: {_NAME}){{1,3}} {_STREET}(?!\.? \p{{Lu}}\p{{Ll}}+ \p{{Ll}}+ed\b))",
        text,
        at,
    )
    if not found:
        return None
    return Span(at, found.end(), HouseNumber(found[1], _DIRECTIONS.get(found[2], "")))


def read_street(text: str, at: int) -> Span[Words] | None:
    """Read the short name of a kind of street, but not the "St." and "Dr." that come before a name."""
    found = match(r"\p{L}{2,4}\b(?!['\u2019])", text, at)
    name = _STREETS.get(found[0].capitalize()) if found else None
    if not found or name is None:
        return None
    if not preceded_by(_BEFORE_THE_STREET, text, at):
        before_a_name = followed_by(rf"\.? (?!{FUNCTION_WORD})\p{{Lu}}", text, found.end())
        is_also_a_title = found[0] in tables.abbreviations("title")
        if not found[0].istitle() or not preceded_by(rf"\b{_NAME} ", text, at) or (before_a_name and is_also_a_title):
            return None
    return Span(at, past_dot(text, found.end()), Words(name))


def read_state(text: str, at: int) -> Span[Words] | None:
    """Read a state and its ZIP code. Without one it counts only after a street: "OK" and "MD" are much else."""
    found = match(r"(?<=\p{Ll},? )(\p{Lu}{2})\b(?:(,?) ([0-9]{5}(?:-[0-9]{4})?)\b)?", text, at)
    if not found or found[1] not in tables.states():
        return None
    code, comma, zip_code = found.groups()
    state = tables.states()[code]
    is_also_a_word = code in ("ID", "IN", "OR")
    town = r"\p{Lu}\p{Ll}+, " if is_also_a_word else r"\p{Lu}\p{Ll}+,? "
    if zip_code and preceded_by(town, text, at):
        return Span(at, found.end(), Words(f"{state}{comma} {digit_by_digit(zip_code)}"))
    if preceded_by(rf"\b{_STREET}\.?,(?: \p{{Lu}}\p{{Ll}}+){{1,3}}, ", text, at):
        return Span(at, found.end(1), Words(state))
    return None
