"""Signs, amounts, dates and times, spelled from Unicode's CLDR in microseconds."""

import datetime
import functools
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING

from kitten_speech.text.normalize.spans import Span, Value, any_of, compiled, match

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

MAX_DIGITS = 15  # a longer number is said digit by digit
_YEARS_IN_HUNDREDS = ("de", "sv")
_UNSPACED_LANGUAGES = ("zh", "ja")
# Where CLDR has only a sign, or a phrase that does not compose.
_PERCENT = {"zh": "百分之{}", "ko": "{} 퍼센트", "vi": "{} phần trăm", "ar": "{} في المائة"}
_DECIMAL_WORDS = {"ja": "点", "ru": "запятая"}
_CURRENCIES = {"\u20ac": "EUR", "$": "USD", "\u00a3": "GBP", "\u20b9": "INR", "\u20bd": "RUB", "\u20a9": "KRW"}
_CURRENCIES |= {"R$": "BRL", "US$": "USD"}
_UNITS = {"%": "concentr-percent", "\u00b0C": "temperature-celsius", "\u00b0F": "temperature-fahrenheit"}
_UNITS |= {"km/h": "speed-kilometer-per-hour", "km": "length-kilometer", "m": "length-meter"}
_UNITS |= {"cm": "length-centimeter", "mm": "length-millimeter", "kg": "mass-kilogram", "g": "mass-gram"}
_UNITS |= {"mg": "mass-milligram", "l": "volume-liter", "ml": "volume-milliliter"}
_UNITS |= {"км": "length-kilometer", "кг": "mass-kilogram", "см": "length-centimeter", "мм": "length-millimeter"}
_UNIT = rf"(?: ?(?P<unit>{any_of([*_UNITS, *_CURRENCIES])})(?![\p{{Latin}}\p{{Cyrillic}}\p{{N}}/'\u2019]))?"
_CLOCKS = {"de": "{} Uhr {}", "es": "{} y {}", "it": "{} e {}", "pt": "{} e {}", "fr": "{} heures {}"}
_CLOCKS |= {"zh": "{}点{}", "ja": "{}時{}"}
_ORDINAL_DAYS = {"de": "spellout-ordinal-r"}


@dataclass(frozen=True)
class Amount:
    language: str
    whole: str
    decimals: str = ""
    unit: str = ""  # its symbol
    grouped: bool = False

    def words(self) -> str:
        whole = _digits(self.whole, self.language)
        if len(self.whole) <= MAX_DIGITS and (self.whole == "0" or not self.whole.startswith("0")):
            whole = _spelled(int(self.whole), self.language, self._ruleset())
        if self.unit in _CURRENCIES and len(self.decimals) == 2:  # "zwölf Euro fünfzig"
            cents = [_spelled(int(self.decimals), self.language)] if int(self.decimals) else []
            return _joined(self.language, replace(self, decimals="").words(), *cents)
        said = whole
        if self.decimals:
            said = _joined(self.language, whole, _decimal_word(self.language), _digits(self.decimals, self.language))
        return self._with_unit(said) if self.unit else said

    def _ruleset(self) -> str:
        """Choose the rules for a use, if the language has them: "ein" before a unit, "neunzehnhundert" for a year."""
        if self.decimals:
            return ""
        if self.unit:
            return "spellout-cardinal-masculine"
        is_a_year = self.language in _YEARS_IN_HUNDREDS and not self.grouped and 1100 <= int(self.whole) < 2000
        return "spellout-numbering-year" if is_a_year else ""

    def _with_unit(self, said: str) -> str:
        from babel import numbers, units

        count = Decimal(f"{self.whole[-MAX_DIGITS:]}.{self.decimals[:3]}".rstrip("."))
        if self.unit == "%" and self.language in _PERCENT:
            return _PERCENT[self.language].format(said)
        if self.unit in _CURRENCIES:
            return _joined(self.language, said, numbers.get_currency_name(_CURRENCIES[self.unit], count, self.language))
        written = units.format_unit(count, _UNITS[self.unit], "long", "0", self.language, numbering_system="latn")
        return compiled(r"[0-9]+").sub(said, written, count=1)


@dataclass(frozen=True)
class Negative:
    language: str
    value: Value

    def words(self) -> str:
        return _joined(self.language, _minus_word(self.language), self.value.words())


@dataclass(frozen=True)
class Time:
    language: str
    hour: int
    minute: int

    def words(self) -> str:
        hour, minute = (_spelled(each, self.language) for each in (self.hour, self.minute))
        if self.language == "de":
            hour = _spelled(self.hour, "de", "spellout-cardinal-masculine")
        clock = _CLOCKS.get(self.language, "{} {}")
        if not self.minute:
            return hour if self.language in ("es", "it", "pt") else clock.format(hour, "").strip()
        return clock.format(hour, minute)


@dataclass(frozen=True)
class Date:
    language: str
    date: datetime.date

    def words(self) -> str:
        from babel.dates import format_date

        written = format_date(self.date, "long", self.language).removesuffix("\u202f\u0433.")  # Russian's short "year"
        return compiled(r"([0-9]+)\.?").sub(lambda found: self._field(found[1]), written)

    def _field(self, digits: str) -> str:
        if len(digits) > 2:
            return Amount(self.language, digits).words()
        return _spelled(int(digits), self.language, _ORDINAL_DAYS.get(self.language, ""))


@dataclass(frozen=True)
class GermanOrdinal:
    number: int
    before_a_month: bool

    def words(self) -> str:
        return _spelled(self.number, "de", "spellout-ordinal-r" if self.before_a_month else "spellout-ordinal")


def read_date_or_time(language: str, text: str, at: int) -> Span[Value] | None:
    if found := match(r"([0-2]?[0-9]):([0-5][0-9])(?![0-9:])(?: Uhr\b)?", text, at):
        return Span(at, found.end(), Time(language, int(found[1]), int(found[2])))
    if found := match(r"([0-3]?[0-9])[./]([01]?[0-9])[./]([12][0-9]{3})(?![0-9])", text, at):
        day, month, year = map(int, found.groups())
        try:
            return Span(at, found.end(), Date(language, datetime.date(year, month, day)))
        except ValueError:
            return None
    if language == "de" and (found := match(r"([1-9][0-9]?)\.(?= \p{L})", text, at)):
        before_a_month = match(f" {month_pattern(language)}", text, found.end()) is not None
        return Span(at, found.end(), GermanOrdinal(int(found[1]), before_a_month))
    return None


def read_amount(language: str, text: str, at: int) -> Span[Amount] | None:
    group, decimal = _separators(language)
    whole = rf"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})++(?![0-9])|[0-9]++"
    number = rf"(?P<whole>{whole})(?:(?:{decimal}|\.)(?P<decimals>[0-9]++))?"
    found = match(rf"(?:(?P<unit>{any_of(_CURRENCIES)}) ?)?{number}{_UNIT}", text, at)
    if not found:
        return None
    digits = compiled(r"[^0-9]").sub("", found["whole"])
    return Span(
        at,
        found.end(),
        Amount(language, digits, found["decimals"] or "", found["unit"] or "", digits != found["whole"]),
    )


@functools.cache
def month_pattern(language: str) -> str:
    from babel import dates

    return any_of(dates.get_month_names("wide", "format", language).values())


@functools.cache
def _separators(language: str) -> tuple[str, str]:
    """Return patterns for the marks between groups of digits, and before decimals."""
    from babel import numbers

    group = numbers.get_group_symbol(language)
    return " " if group.isspace() else f"[{group}]", f"[{numbers.get_decimal_symbol(language)}]"


@functools.cache
def has_spellings(language: str) -> bool:
    from unicode_rbnf import RbnfEngine

    return language in RbnfEngine.get_supported_languages()


@functools.lru_cache(4096)
def _spelled(number: int | str, language: str, ruleset: str = "") -> str:
    engine = _engine(language)
    said = engine.format_number(number, ruleset_names=[ruleset] if ruleset in engine.rulesets else None).text
    return said.replace("\u00ad", "")  # a soft hyphen


@functools.cache
def _engine(language: str) -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)


def _minus_word(language: str) -> str:
    if not has_spellings(language):
        return "minus"
    return _spelled(-5, language).replace(_spelled(5, language), "").strip()


def _decimal_word(language: str) -> str:
    five = _spelled(5, language)
    return _DECIMAL_WORDS.get(language) or _spelled("5.5", language).removeprefix(five).removesuffix(five).strip()


def _digits(digits: str, language: str) -> str:
    return _joined(language, *(_spelled(int(digit), language) for digit in digits))


def _joined(language: str, *words: str) -> str:
    return ("" if language in _UNSPACED_LANGUAGES else " ").join(words)
