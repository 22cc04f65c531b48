"""Numbers in languages other than English, for `normalize: locale`.

Plain numbers and amounts are spelled from Unicode's CLDR, in microseconds. kitten-text-processing's grammar takes
milliseconds for each digit, and is kept for what it alone knows: dates, times, ordinals and counters.
"""

import functools
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

from kitten_speech.text.punctuation import MINUS_SIGN, read_punctuation
from kitten_speech.text.spans import Span, Value, any_of, compiled, followed_by, match, preceded_by

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

MAX_DIGITS = 15  # a longer number is said digit by digit
MAX_GRAMMAR_CHARS = 24
_UNSPACED_LANGUAGES = ("zh", "ja")
_PERCENT_FIRST = {"zh": "\u767e\u5206\u4e4b"}  # CLDR has only the sign
_CURRENCIES = {"\u20ac": "EUR", "$": "USD", "\u00a3": "GBP", "\u20b9": "INR", "\u20bd": "RUB", "\u20a9": "KRW"}
_UNITS = {"%": "concentr-percent", "\u00b0C": "temperature-celsius", "\u00b0F": "temperature-fahrenheit"}
_UNITS |= {"km/h": "speed-kilometer-per-hour", "km": "length-kilometer", "m": "length-meter"}
_UNITS |= {"cm": "length-centimeter", "mm": "length-millimeter", "kg": "mass-kilogram", "g": "mass-gram"}
_UNITS |= {"mg": "mass-milligram", "l": "volume-liter", "ml": "volume-milliliter"}
_UNIT = rf"(?: ?(?P<unit>{any_of([*_UNITS, *_CURRENCIES])})(?![\p{{Latin}}\p{{N}}/'\u2019]))?"


@dataclass(frozen=True)
class Amount:
    language: str
    whole: str
    decimals: str = ""
    unit: str = ""  # its symbol

    def words(self) -> str:
        said = _digits(self.whole, self.language)
        if len(self.whole) <= MAX_DIGITS and (self.whole == "0" or not self.whole.startswith("0")):
            said = _spelled(int(self.whole), self.language)
        if self.decimals:
            said = _joined(self.language, said, _decimal_word(self.language), _digits(self.decimals, self.language))
        return self._with_unit(said) if self.unit else said

    def _with_unit(self, said: str) -> str:
        from babel import numbers, units

        count = Decimal(f"{self.whole[-MAX_DIGITS:]}.{self.decimals[:3]}".rstrip("."))
        if self.unit == "%" and self.language in _PERCENT_FIRST:
            return _PERCENT_FIRST[self.language] + said
        if self.unit in _CURRENCIES:
            return _joined(self.language, said, numbers.get_currency_name(_CURRENCIES[self.unit], count, self.language))
        written = units.format_unit(count, _UNITS[self.unit], "long", "0", self.language, numbering_system="latn")
        return compiled(r"[0-9]+").sub(said, written, count=1)


@dataclass(frozen=True)
class ByGrammar:
    language: str
    written: str

    def words(self) -> str:
        return _by_grammar(self.written, self.language)


@dataclass(frozen=True)
class Negative:
    language: str
    value: Value

    def words(self) -> str:
        return _joined(self.language, _minus_word(self.language), self.value.words())


def has_rules(language: str) -> bool:
    import kitten_text_processing

    return language in kitten_text_processing.SUPPORTED_LANGUAGES


def read_in_locale(language: str, text: str, at: int) -> Span[Value] | None:
    sign = match(rf"{MINUS_SIGN}|\u2212 ?(?=\p{{Sc}}?\d)", text, at)
    start = sign.end() if sign else at
    if signed_amount := match(r"(\p{Sc} ?)[-\u2212\u2013](?=\d)", text, at):  # "€-5"
        number = _read_unsigned(language, signed_amount[1] + text[signed_amount.end() :], 0)
        if number:
            return Span(at, at + number.end + 1, Negative(language, number.value))
    if number := _read_unsigned(language, text, start):
        return Span(at, number.end, Negative(language, number.value) if sign else number.value)
    if sign:
        return Span(at, start, Negative(language, ByGrammar(language, "")))
    return read_punctuation(text, at)


def _read_unsigned(language: str, text: str, at: int) -> Span[Value] | None:
    if not followed_by(r"(?:\p{Sc} ?)?\d", text, at):
        return None
    group, decimal = _separators(language)
    whole = rf"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})++(?![0-9])|[0-9]++"
    plain = match(
        rf"(?P<unit>\p{{Sc}})? ?(?P<whole>{whole})(?:(?:{decimal}|\.)(?P<decimals>[0-9]++))?{_UNIT}", text, at
    )
    run = match(r"\p{Sc}? ?\d(?:[\d.,:/\u00ba\u00aa\u00b0%-]*[\d\u00ba\u00aa\u00b0%])?\p{Sc}?", text, at)
    assert run is not None
    if plain and plain["unit"] in (None, *_UNITS, *_CURRENCIES) and _has_spellings(language):
        is_long = len(run[0]) > MAX_GRAMMAR_CHARS
        if is_long or (
            plain.end() >= run.end() and not _needs_grammar(language, plain["whole"], plain["unit"], text, plain.end())
        ):
            digits = compiled(r"[^0-9]").sub("", plain["whole"])
            return Span(at, plain.end(), Amount(language, digits, plain["decimals"] or "", plain["unit"] or ""))
    # With the words that it may belong to: "3. Mai 2024", "14:30 Uhr", "2个".
    end = min(run.end(), at + MAX_GRAMMAR_CHARS)
    rest = match(
        r"\.?[\p{L}\p{M}]{0,3}(?:(?<![\p{L}\p{M}]) [\p{L}\p{M}]{1,12}\b(?: [12][0-9]{3}\b)?)?(?<!\.)", text, end
    )
    end = rest.end() if rest else end
    return Span(at, end, ByGrammar(language, text[at:end]))


def _needs_grammar(language: str, whole: str, unit: str | None, text: str, end: int) -> bool:
    """For an ordinal, a counter, a date, a year, or a "one" that agrees with its noun."""
    if whole.endswith("1") and not whole.endswith("11") and (unit or followed_by(r" \p{L}", text, end)):
        return language not in (*_UNSPACED_LANGUAGES, "ko")
    if unit:
        return False
    is_year = language in ("de", "sv", "ru") and preceded_by(r"\b(?:1[1-9]|20)[0-9]{2}", text, end)
    return is_year or followed_by(rf"\p{{L}}|\. \p{{L}}| (?i:{_months(language)})\b", text, end)


@functools.cache
def _months(language: str) -> str:
    from babel import dates

    return any_of(dates.get_month_names("wide", "format", language).values())


@functools.cache
def _separators(language: str) -> tuple[str, str]:
    """Patterns for the marks between groups of digits, and before decimals."""
    from babel import numbers

    group = numbers.get_group_symbol(language)
    return " " if group.isspace() else f"[{group}]", f"[{numbers.get_decimal_symbol(language)}]"


@functools.cache
def _has_spellings(language: str) -> bool:
    from unicode_rbnf import RbnfEngine

    return language in RbnfEngine.get_supported_languages()


@functools.lru_cache(4096)
def _spelled(number: int | str, language: str) -> str:
    return str(_engine(language).format_number(number).text).replace("\u00ad", "")  # a soft hyphen


@functools.cache
def _engine(language: str) -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)


def _minus_word(language: str) -> str:
    if not _has_spellings(language):
        return "minus"
    return _spelled(-5, language).replace(_spelled(5, language), "").strip()


def _decimal_word(language: str) -> str:
    five = _spelled(5, language)
    return _spelled("5.5", language).removeprefix(five).removesuffix(five).strip()


def _digits(digits: str, language: str) -> str:
    return _joined(language, *(_spelled(int(digit), language) for digit in digits))


def _joined(language: str, *words: str) -> str:
    return ("" if language in _UNSPACED_LANGUAGES else " ").join(words)


@functools.lru_cache(4096)
def _by_grammar(written: str, language: str) -> str:
    import kitten_text_processing

    try:
        said = str(kitten_text_processing.normalize_text(written, locale=language))
    except Exception:  # as in kittenml: a gap in a grammar must not cost the speech
        return written
    return written if "tokens {" in said else said  # one grammar lets its workings out
