"""SSML's say-as, with which a text names the type of a span itself."""

from kitten_speech.text.normalize.english.dates import MONTHS, Date
from kitten_speech.text.normalize.english.numbers import Digits, Fraction, Number, Ordinal, Year, read_number
from kitten_speech.text.normalize.english.symbols import symbol_name
from kitten_speech.text.normalize.english.telephone import Telephone
from kitten_speech.text.normalize.spans import Value, Words, compiled, match

_MARKS = {".": "dot", "-": "dash", "_": "underscore", "#": "hash", "*": "star", " ": ",", "!": "exclamation mark"}


def read_as(written: str, kind: str, format: str) -> Value | None:
    """Read a text as this kind. None for a kind that is unknown or does not fit."""
    number = read_number(written, 0)
    whole_number = number.value if number and number.end == len(written) else None
    match kind:
        case "characters" | "spell-out" | "letters" | "verbatim":
            return Words(" ".join(map(_character, written)))
        case "digits" | "number_digit" if match(r"[0-9 ,-]+$", written, 0):
            return Digits(written)
        case "telephone":
            return Telephone(written)
        case "cardinal" | "number" if whole_number:
            return Number(whole_number.whole.lstrip("0") or "0") if whole_number.is_integer else whole_number
        case "ordinal" if whole_number and whole_number.is_integer and len(whole_number.whole) < 15:
            return Ordinal(int(whole_number.whole))
        case "fraction" if found := match(r"(?:([0-9]{1,9})[+ ])?([0-9]{1,9})/([0-9]{1,9})$", written, 0):
            return Number(found[1] or "", fraction=Fraction(int(found[2]), int(found[3])))
        case "date":
            return _date(written, format)
    return None


def _character(character: str) -> str:
    if character.isdecimal():
        return Digits(character).words()
    if character.isalpha():
        return character.upper()
    return _MARKS.get(character) or symbol_name(character) or ""


def _date(written: str, format: str) -> Date | Year | None:
    """Read a date whose fields are in the order of `format`, such as dmy or dd-mm-yyyy."""
    order = list(dict.fromkeys(letter for letter in format if letter in "dmy"))
    numbers = compiled(r"[0-9]+").findall(written)
    if not match(r"[0-9]{1,4}(?:[-/. ][0-9]{1,4})*$", written, 0) or len(order) != len(numbers):
        return None
    fields = dict(zip(order, numbers, strict=True))
    if order == ["y"]:
        return Year(int(fields["y"]))
    if not 1 <= int(fields.get("m", 0)) <= 12 or not 1 <= int(fields.get("d", 1)) <= 31:
        return None
    days = (int(fields["d"]),) if "d" in fields else ()
    return Date(MONTHS[int(fields["m"]) - 1], days, fields.get("y", ""), day_first=order[0] == "d")
