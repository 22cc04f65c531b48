"""Chooses between CLDR, which is quick, and kitten-text-processing's grammar, which knows more and is slow."""

import functools
from dataclasses import dataclass

from kitten_speech.core.request import MAX_INPUT_CHARS
from kitten_speech.text.normalize.english import tables
from kitten_speech.text.normalize.locales import cldr
from kitten_speech.text.normalize.punctuation import MINUS_SIGN, read_punctuation
from kitten_speech.text.normalize.spans import Span, Value, Words, followed_by, match

# How many characters of numbers the grammar may have for each MAX_INPUT_CHARS of a text: about a second's work. Its
# German and Russian take half a second for a date, and get the case no more right than CLDR does.
ALLOWANCES = {"de": 0, "ru": 0, "hi": 200, "ko": 200} | dict.fromkeys(("ar", "fr", "hy", "ja", "rw", "zh"), 600)
USUAL_ALLOWANCE = 80
MAX_GRAMMAR_CHARS = 10  # at once, since its time grows faster than a number's length
_RUN = r"(?:(?:R|US)?\p{Sc} ?)?\d(?:[\d.,:/\u00ba\u00aa\u00b0%-]*[\d\u00ba\u00aa\u00b0%])?\p{Sc}?"
# What a number may belong to: "1er", "3 de", "2个".
_WORDS_OF_A_NUMBER = r"\.?[\p{L}\p{M}]{0,3}(?:(?<![\p{L}\p{M}]) [\p{L}\p{M}]{1,12}\b(?: [12][0-9]{3}\b)?)?(?<!\.)"


@dataclass(frozen=True)
class ByGrammar:
    language: str
    written: str

    def words(self) -> str:
        return _by_grammar(self.written, self.language)


def has_rules(language: str) -> bool:
    import kitten_text_processing

    return language in kitten_text_processing.SUPPORTED_LANGUAGES


class LocaleReader:
    """Reads the numbers of one text in one language."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._full_allowance = ALLOWANCES.get(language, USUAL_ALLOWANCE)
        self._allowance = float(self._full_allowance)

    def begin_sentence(self, sentence: str) -> None:
        earned = self._full_allowance * len(sentence) / MAX_INPUT_CHARS
        self._allowance = min(self._allowance + earned, self._full_allowance)

    def __call__(self, text: str, at: int) -> Span[Value] | None:
        if inner_sign := match(r"(\p{Sc} ?)[-\u2212\u2013](?=\d)", text, at):  # "€-5"
            number = self._read_unsigned(inner_sign[1] + text[inner_sign.end() :], 0)
            if number:
                return Span(at, at + number.end + 1, cldr.Negative(self._language, number.value))
        sign = match(rf"{MINUS_SIGN}|\u2212 ?(?=\p{{Sc}}?\d)", text, at)
        if sign is None:
            return self._read_unsigned(text, at) or read_punctuation(text, at)
        number = self._read_unsigned(text, sign.end()) or Span(at, sign.end(), Words(""))
        return Span(at, number.end, cldr.Negative(self._language, number.value))

    def _read_unsigned(self, text: str, at: int) -> Span[Value] | None:
        language, run = self._language, match(_RUN, text, at)
        if run is None:
            return None
        has_spellings = cldr.has_spellings(language)
        amount = cldr.read_amount(language, text, at) if has_spellings else None
        if amount and amount.end >= run.end() and not _needs_grammar(amount.value, text, amount.end):
            return amount
        if len(run[0]) <= min(MAX_GRAMMAR_CHARS, self._allowance):
            rest = match(_WORDS_OF_A_NUMBER, text, run.end())
            end = rest.end() if rest else run.end()
            self._allowance -= len(run[0]) + 1
            return Span(at, end, ByGrammar(language, text[at:end]))
        return (cldr.read_date_or_time(language, text, at) or amount) if has_spellings else None


def _needs_grammar(amount: cldr.Amount, text: str, end: int) -> bool:
    """Tell whether this is an ordinal, a counter, a date, a rarer unit, or a "one" that agrees with its noun."""
    language = amount.language
    if amount.unit:
        return False
    word = match(r" (\p{L}++)", text, end)
    if word and language == "es" and amount.whole.endswith("1") and not amount.whole.endswith("11"):
        return True
    if word and word[1] in tables.units():
        return word[1] != "in"
    return followed_by(rf"\p{{L}}|\. \p{{L}}| (?i:{cldr.month_pattern(language)})\b", text, end)


@functools.lru_cache(4096)
def _by_grammar(written: str, language: str) -> str:
    import kitten_text_processing

    try:
        said = str(kitten_text_processing.normalize_text(written, locale=language))
    except Exception:  # as in kittenml: a gap in a grammar must not cost the speech
        return written
    return written if "tokens {" in said else said  # one grammar lets its workings out
