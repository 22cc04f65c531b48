"""Numbers in languages other than English, for `normalize: locale`.

Plain numbers and amounts are spelled from Unicode's CLDR, in microseconds. kitten-text-processing's grammar takes
milliseconds for each digit, and is kept for what it alone knows: dates, times, ordinals and counters.
"""

import functools
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING

from kitten_speech.text.english import tables
from kitten_speech.text.punctuation import MINUS_SIGN, read_punctuation
from kitten_speech.text.spans import Span, Value, any_of, compiled, followed_by, match

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

MAX_DIGITS = 15  # a longer number is said digit by digit
MAX_GRAMMAR_CHARS = 12
_YEARS_IN_HUNDREDS = ("de", "sv")
_UNSPACED_LANGUAGES = ("zh", "ja")
# Where CLDR has only a sign, or a phrase that does not compose.
_PERCENT = {"zh": "百分之{}", "ko": "{} 퍼센트", "vi": "{} phần trăm", "ar": "{} في المائة"}
_DECIMAL_WORDS = {"ja": "点", "ru": "запятая"}
_CURRENCIES = {"\u20ac": "EUR", "$": "USD", "\u00a3": "GBP", "\u20b9": "INR", "\u20bd": "RUB", "\u20a9": "KRW"}
_CURRENCIES |= {"R$": "BRL", "US$": "USD"}
_CURRENCY = r"(?:R|US)?\p{Sc}"
_UNITS = {"%": "concentr-percent", "\u00b0C": "temperature-celsius", "\u00b0F": "temperature-fahrenheit"}
_UNITS |= {"km/h": "speed-kilometer-per-hour", "km": "length-kilometer", "m": "length-meter"}
_UNITS |= {"cm": "length-centimeter", "mm": "length-millimeter", "kg": "mass-kilogram", "g": "mass-gram"}
_UNITS |= {"mg": "mass-milligram", "l": "volume-liter", "ml": "volume-milliliter"}
_UNIT = rf"(?: ?(?P<unit>{any_of([*_UNITS, *_CURRENCIES])})(?![\p{{Latin}}\p{{N}}/'\u2019]))?"
_WORDS_OF_A_NUMBER = r"\.?[\p{L}\p{M}]{0,3}(?:(?<![\p{L}\p{M}]) [\p{L}\p{M}]{1,12}\b(?: [12][0-9]{3}\b)?)?(?<!\.)"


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
        """Where a language has it: "ein" and not "eins" before a unit, and "neunzehnhundert" for a year."""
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
    run = match(rf"(?:{_CURRENCY} ?)?\d(?:[\d.,:/\u00ba\u00aa\u00b0%-]*[\d\u00ba\u00aa\u00b0%])?\p{{Sc}}?", text, at)
    if not run:
        return None
    plain = _read_amount(language, text, at) if _has_spellings(language) else None
    if plain and (len(run[0]) > MAX_GRAMMAR_CHARS or run[0].count(",") > 1):  # on which the grammar takes seconds
        return plain
    if plain and plain.end >= run.end() and not _needs_grammar(plain.value, text, plain.end):
        return plain
    # With the words that it may belong to: "3. Mai 2024", "14:30 Uhr", "2个".
    end = min(run.end(), at + MAX_GRAMMAR_CHARS)
    if rest := match(_WORDS_OF_A_NUMBER, text, end):
        end = rest.end()
    return Span(at, end, ByGrammar(language, text[at:end]))


def _read_amount(language: str, text: str, at: int) -> Span[Amount] | None:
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


def _needs_grammar(amount: Amount, text: str, end: int) -> bool:
    """For an ordinal, a counter, a date, a rarer unit, or a "one" that agrees with its noun."""
    language = amount.language
    if amount.unit:
        return False
    word = match(r" (\p{L}++)", text, end)
    if word and language in ("es", "ru") and amount.whole.endswith("1") and not amount.whole.endswith("11"):
        return True
    if word and (word[1] in tables.units() or (language == "ru" and len(word[1]) == 2)):
        return word[1] != "in"
    return followed_by(rf"\p{{L}}|\. \p{{L}}| (?i:{_months(language)})\b", text, end)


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
def _spelled(number: int | str, language: str, ruleset: str = "") -> str:
    engine = _engine(language)
    said = engine.format_number(number, ruleset_names=[ruleset] if ruleset in engine.rulesets else None).text
    return said.replace("\u00ad", "")  # a soft hyphen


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
    return _DECIMAL_WORDS.get(language) or _spelled("5.5", language).removeprefix(five).removesuffix(five).strip()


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
