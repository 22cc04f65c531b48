"""Numbers: with a sign, decimals, a fraction or a scale; as years, ordinals or strings of digits."""

import functools
import unicodedata
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kitten_speech.text.normalize.english.context import (
    NOUN,
    PLURAL_NOUN,
    WORD_END,
    follows,
    is_listed_after,
    mentions,
    nearest_topic,
    precedes,
)
from kitten_speech.text.normalize.english.units import read_unit
from kitten_speech.text.normalize.punctuation import MINUS, SIGN_PLACE
from kitten_speech.text.normalize.spans import Span, Words, followed_by, match, preceded_by

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

MAX_DIGITS = 21  # a longer number has no name that a listener knows
MAX_UNGROUPED_DIGITS = 7  # a longer one without commas is a code
INTEGER = r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3})++(?![0-9])|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}(?![0-9])|[0-9]++)"
DECIMAL = rf"(?:{INTEGER}(?:\.[0-9]++)?|(?<![\w.])\.[0-9]++)"
VULGAR_FRACTION = r"[\u00bc-\u00be\u2150-\u215e]"
_AFTER_A_WHOLE = {"one half": "a half", "one third": "a third", "one quarter": "a quarter"}
_SLASH = r"[/\u2044]"
_USUAL_FRACTION = rf"(?|([1-9]){_SLASH}([2-9]|1[026])|([1-9][0-9]?){_SLASH}(16|32|64))(?![0-9/]|\.[0-9])"
# No grouping of thousands looks like these: "1,5", "0,125", "3,14159" and "1.234,56".
_COMMA_DECIMAL = (
    r"(?<![0-9][,.])(?|(0),([0-9]++)|([1-9][0-9]?),([0-9]{4,}+)"
    r"|([1-9][0-9]{0,2}(?:[. ][0-9]{3})++|[1-9][0-9]*+),([0-9]{1,2}+))(?![0-9]|[,.:][0-9])"
)
# A group that starts with a zero is no number of its own: "10 000".
_SPACED_GROUPS = r"(?<![0-9] )[1-9][0-9]{0,2}(?=(?: [0-9]{3}){0,3} 0[0-9]{2}\b)(?: [0-9]{3}\b){1,4}+(?![,.][0-9])"
_HTTP_STATUS = r"(?:20[0-46]|30[1-478]|40[0-9]|41[0-8]|42[2-9]|431|451|50[0-5]|52[0-6])(?![0-9]| of\b)"
_PLANE_OR_ROAD = r"(?<=\b(?i:an?|the) )(?:7[0-8]7(?!-\p{Ll})|... (?:North|South|East|West|bus|freeway)\b)"
_COUNTS_NUMBERS = (
    r"\b(?i:the|its|their|these|those|two|three|four|five|six|some|many|few|both|all|no|mostly|more|several) "
)
_CODE_CUE = (
    r"\b(?i:account|build|code|confirmation|ending in|ext|extension|id|invoice|isbn|number|order|otp|passcode|pin"
    r"|po box|reference|serial|sku|ticket|tracking|zip|text \w+ to)(?:(?: (?:for|to) the \w+)? is| was| no)?[.:]? #?"
)


@functools.cache
def _rules() -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language("en")


def _spelled(number: int, ruleset: str) -> str:
    return _rules().format_number(number, ruleset_names=[ruleset]).text.replace("-", " ").replace(",", "")


def cardinal(number: int) -> str:
    """Say a number, with "and" in the last group only: "one hundred twenty thousand and five"."""
    for power, name in ((18, "quintillion"), (15, "quadrillion")):  # CLDR's rules lose precision up here
        if number >= 10**power:
            high, low = divmod(number, 10**power)
            return f"{_spelled(high, 'spellout-cardinal')} {name} {cardinal(low) if low else ''}".strip()
    hundreds, rest = number - number % 100, number % 100
    if hundreds and rest:
        return f"{_spelled(hundreds, 'spellout-cardinal')} and {_spelled(rest, 'spellout-cardinal')}"
    return _spelled(number, "spellout-cardinal")


def ordinal(number: int) -> str:
    return _spelled(number, "spellout-ordinal")


def digit_by_digit(digits: str) -> str:
    return " ".join(cardinal(int(digit)) for digit in digits if digit.isdecimal())


def in_pairs(number: int, zero: str = "oh") -> str:
    """Say digits as years and house numbers are said: "nineteen oh five", "three forty"."""
    high, low = divmod(number, 100)
    if number < 100 or number % 1000 == 0 or (number >= 1000 and number % 1000 < 10):
        return _spelled(number, "spellout-cardinal")
    if low == 0:
        return f"{cardinal(high)} hundred"
    return f"{cardinal(high)} {zero} {cardinal(low)}" if low < 10 else f"{cardinal(high)} {cardinal(low)}"


@dataclass(frozen=True)
class Fraction:
    numerator: int
    denominator: int

    def words(self) -> str:
        above = cardinal(self.numerator)
        if self.denominator < 2:
            return f"{above} over {cardinal(self.denominator)}"
        name = {2: "half", 4: "quarter"}.get(self.denominator) or ordinal(self.denominator)
        if self.denominator in (100, 1000, 1_000_000):
            name = name.removeprefix("one ")
        if self.numerator == 1:
            return f"{above} {name}"
        return f"{above} {'halves' if name == 'half' else name + 's'}"


@dataclass(frozen=True)
class Number:
    whole: str = ""  # digits, as they were written but for commas. ".5" has none
    decimals: str = ""
    fraction: Fraction | None = None
    sign: str = ""  # its word
    scale: str = ""  # such as "million"

    @classmethod
    def parse(cls, decimal: str) -> "Number":
        """Make a number of what DECIMAL matches."""
        whole, _, decimals = decimal.replace(",", "").partition(".")
        return cls(whole, decimals)

    @property
    def magnitude(self) -> float:
        """Return its value without its sign and scale."""
        part = self.fraction.numerator / max(self.fraction.denominator, 1) if self.fraction else 0
        return float(f"0{self.whole}.{self.decimals}") + part

    @property
    def is_integer(self) -> bool:
        """Tell whether it is nothing but digits."""
        return self == Number(self.whole)

    @property
    def is_one(self) -> bool:
        return self.whole == "1" and not (self.decimals or self.fraction or self.scale)

    def words(self) -> str:
        parts = [self.sign]
        if len(self.whole) > MAX_DIGITS or (len(self.whole) > 1 and self.whole.startswith("0")):
            parts.append(digit_by_digit(self.whole))
        elif self.whole:
            parts.append(cardinal(int(self.whole)))
        if self.decimals:
            parts.append(f"point {digit_by_digit(self.decimals)}")
        if self.fraction and self.whole:
            said = self.fraction.words()
            parts.append(f"and {_AFTER_A_WHOLE.get(said, said)}")
        elif self.fraction:
            parts.append(self.fraction.words())
        return " ".join(filter(None, [*parts, self.scale]))


@dataclass(frozen=True)
class Year:
    number: int

    def words(self) -> str:
        return in_pairs(self.number)


@dataclass(frozen=True)
class Digits:
    """A code, whose digits are said one by one."""

    digits: str

    def words(self) -> str:
        return digit_by_digit(self.digits)


@dataclass(frozen=True)
class Ordinal:
    number: int

    def words(self) -> str:
        return ordinal(self.number)


@dataclass(frozen=True)
class Inflected:
    """A number with a word's ending: a decade, "the over-65s" or "the 49ers"."""

    number: int
    ending: str = "s"

    def words(self) -> str:
        said = in_pairs(self.number)
        if self.number in (100, 1000):
            said = said.removeprefix("one ")
        if self.ending != "s":
            return said.removesuffix("e") + self.ending
        return said[:-1] + "ies" if said.endswith("y") else said + ("es" if said.endswith("x") else "s")


def read_sign(text: str, at: int, *, anywhere: bool = False) -> tuple[str, int]:
    """Return the word for a sign at `at`, if there is one, and where the rest starts."""
    found = match(rf"{'' if anywhere else SIGN_PLACE}(?:\+|(?P<minus>{MINUS}))", text, at)
    if not found:
        return "", at
    return "minus" if found["minus"] else "plus", found.end()


def read_unsigned(text: str, at: int) -> Span[Number] | None:
    if found := match(rf"(?:([0-9]{{1,9}})[ -]?)?({VULGAR_FRACTION})", text, at):
        above, below = unicodedata.normalize("NFKC", found[2]).split("\u2044")
        return Span(at, found.end(), Number(found[1] or "", fraction=Fraction(int(above), int(below))))
    found = match(rf"(?:([0-9]{{1,3}})(?: |-(?![0-9/]+-)))?{_USUAL_FRACTION}", text, at)
    if found and (int(found[2]) < int(found[3]) or found[1]) and not preceded_by("/", text, at):
        return Span(at, found.end(), Number(found[1] or "", fraction=Fraction(int(found[2]), int(found[3]))))
    if (found := match(_COMMA_DECIMAL, text, at)) and _is_one_number(text, at, found.end()):
        return Span(at, found.end(), Number("".join(filter(str.isdecimal, found[1])), found[2]))
    if found := match(_SPACED_GROUPS, text, at):
        return Span(at, found.end(), Number(found[0].replace(" ", "")))
    if found := match(DECIMAL, text, at):
        return Span(at, found.end(), Number.parse(found[0]))
    return None


def _is_one_number(text: str, start: int, end: int) -> bool:
    """Tell whether a comma between digits is a decimal one, and parts no list, pair, or year and its neighbour."""
    unit_start = end + followed_by(r"[ -]", text, end)
    has_unit = read_unit(text, unit_start, start) or followed_by(r"\p{Sc}|lit(?:er|re)|met(?:er|re)", text, unit_start)
    if has_unit or preceded_by(r"\p{Sc} ?", text, start):
        return True
    is_a_pair = preceded_by(r"[(\[{]", text, start) and followed_by(r"[)\]}]", text, end)
    goes_on = followed_by(r",? (?:and|or|&) [0-9]++(?![,.][0-9]| ?(?:%|[mk]?[glm]\b))|-\p{L}{7}", text, end)
    has_a_year = followed_by(r"(?:[0-9]+,)?(?:19|20)[0-9]{2}\b", text, start)
    is_a_list = follows("label", text, start) or follows("list", text, start)
    return not (is_a_pair or goes_on or has_a_year or is_a_list)


def read_number(text: str, at: int) -> Span[Number] | None:
    sign, start = read_sign(text, at)
    unsigned = read_unsigned(text, start)
    return unsigned and Span(at, unsigned.end, replace(unsigned.value, sign=sign))


def read_ordinal(text: str, at: int) -> Span[Ordinal] | None:
    found = match(rf"(?!00)(?=[0-9,]{{1,19}}[^0-9,])({INTEGER})\^?((?i:st|nd|rd|th)){WORD_END}", text, at)
    if not found:
        return None
    number = int(found[1].replace(",", ""))
    if not ordinal(number).endswith(found[2].lower()):
        return None
    return Span(at, found.end(), Ordinal(number))


def read_inflected(text: str, at: int) -> Span[Inflected | Words] | None:
    """Read a number with an ending. None where "5s" may be five seconds."""
    found = match(rf"(0|[1-9][0-9]{{0,3}})(s|ers?|ed|(?:st|nd|rd|th)s){WORD_END}", text, at)
    if not found or (found[2] == "s" and not _is_a_plural(text, at, found.end())):
        return None
    if found[2] in ("sts", "nds", "rds", "ths"):
        return Span(at, found.end(), Words(ordinal(int(found[1])) + "s"))
    return Span(at, found.end(), Inflected(int(found[1]), found[2]))


def _is_a_plural(text: str, start: int, end: int) -> bool:
    if precedes("timing", text, end) or follows("label", text, start):
        return False
    if preceded_by(rf"\p{{L}}(?<!\b[Ss]ub)-|{_COUNTS_NUMBERS}(?i:over |under |[0-9]+-)?", text, start):
        return True
    if followed_by(_HTTP_STATUS, text, start) and mentions("web", text):
        return True
    topic = nearest_topic(("duration", "many"), text, start, end)
    is_an_age = preceded_by(r"(?<!\bin (?:just )?)\b(?i:over|under) ", text, start)
    is_listed = followed_by(r" (?:and|or) [0-9]+s\b", text, end) or preceded_by(r"[0-9]s (?:and|or) ", text, start)
    is_a_name = followed_by(r"[0-9]{2,3}[1-9]s", text, start)  # "747s" and "1099s"
    return topic == "many" or (topic is None and (is_an_age or is_listed or is_a_name))


def _is_in_a_sum(text: str, span: Span[Number]) -> bool:
    follows_an_operator = preceded_by(r"[0-9]/|[=+\u00d7\u00f7] ?", text, span.start)
    return follows_an_operator or followed_by(r" ?[=\u00d7\u00f7]", text, span.end)


def as_it_stands(text: str, span: Span[Number]) -> Number | Year | Digits:
    """Tell how a number without a unit is meant, going by its shape and the words beside it."""
    number = span.value
    written = text[span.start : span.end]
    if not written.isdecimal():
        return number
    is_count = followed_by(PLURAL_NOUN, text, span.end)
    if written.startswith("0") and len(written) < 4 and _numbers_a_part(text, span):
        return Number(str(int(written)))
    is_round = written.endswith("000")
    is_count = is_count and not preceded_by(r"#|\bending in ", text, span.start)  # then what follows is a verb
    if not (is_count or is_round) and _is_a_code(text, span):
        return Digits(written)
    if written.startswith("0"):
        return number
    if len(written) == 4 and 1000 < int(written) < 2100 and not _is_in_a_sum(text, span):
        is_a_year = not is_count or int(written) >= 1900 or written.endswith("00")
        return Year(int(written)) if is_a_year else number
    if (
        len(written) == 4
        and not is_count
        and (follows("name in pairs", text, span.start) or preceded_by(r"\p{L}:", text, span.start))
    ):
        return Year(int(written))
    if len(written) == 3:
        is_ancient = followed_by(r" ?(?:A\.?D|B\.?C|CE|BCE)\b", text, span.end)
        is_a_status = followed_by(r" (?:error|status|response)\b", text, span.end) or (
            followed_by(_HTTP_STATUS, text, span.start) and _is_a_status(text, span, is_count=is_count)
        )
        is_a_name = followed_by(_PLANE_OR_ROAD, text, span.start) or (
            followed_by(rf"(?<=\b[Tt]he )...(?!-|{NOUN})", text, span.start) and mentions("road", text)
        )
        if is_ancient or is_a_status or ((is_a_name or follows("name in pairs", text, span.start)) and not is_count):
            return Year(int(written))  # said in pairs, as a year is
    return number


def _numbers_a_part(text: str, span: Span[Number]) -> bool:
    """Tell whether this numbers a chapter or the like, so that its zeros only pad it."""
    is_a_heading = span.start == 0 and followed_by(r"[0-9]{2}(?:\.?$|(?:[.:)]| [-\u2013\u2014]) \p{Lu})", text, 0)
    return is_a_heading or is_listed_after("part", text, span.start)


def _is_a_status(text: str, span: Span[Number], *, is_count: bool) -> bool:
    has_an_article = preceded_by(r"\b(?i:an?) (?:[0-9]{3}(?:,| or|, or) )*", text, span.start)
    if followed_by(r" (?:errors|responses)\b", text, span.end):
        return True
    if mentions("web", text):
        return (has_an_article or not is_count) and not followed_by(r"-\p{Ll}", text, span.end)
    return has_an_article and not followed_by(rf"-|{NOUN}(?<! \p{{Lu}}.)", text, span.end)


def _is_a_code(text: str, span: Span[Number]) -> bool:
    digits = span.end - span.start
    if digits > MAX_UNGROUPED_DIGITS:
        return True
    if digits > 4 and (preceded_by(r"\w[/-]|#", text, span.start) or followed_by(r"[/-]\w", text, span.end)):
        return True
    if digits == 3:
        return preceded_by(r"\b(?i:ext\.?|extension) ?", text, span.start)
    return digits > 3 and preceded_by(_CODE_CUE, text, span.start)
