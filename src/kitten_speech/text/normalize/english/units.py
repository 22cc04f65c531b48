"""Which unit a symbol stands for, where it stands. Many are also words or letters: "in", "m", "A"."""

from kitten_speech.text.normalize.english import tables
from kitten_speech.text.normalize.english.context import FUNCTION_WORD, NOUN, follows, mentions, nearest_topic, past_dot
from kitten_speech.text.normalize.english.tables import Unit
from kitten_speech.text.normalize.spans import compiled, followed_by, match, preceded_by

FOOT_MARK, INCH_MARK = r"['\u2019\u2032]", r"(?:[\"\u201d\u2033]|['\u2019]{2})"
TIMES = Unit("times", "times")
PENNY = Unit("penny", "pence")

_SYMBOL = (
    r"(?i:fl\.? oz|mm hg|\u00b0 ?[CF]|N\u00b7m)(?!\p{L})|\u00ba[CF]\b|[%\u2030\u00a2\u00b0\u00ba\u2103\u2109]|\p{L}++"
)
_UNIT = (
    rf"(?:(?P<shape>(?i:sq|cu))\.? )?(?P<symbol>{_SYMBOL})"
    r"(?P<power>\.?[\u00b2\u00b3]|\.?\^[23](?![0-9])|(?<=m| ft)[23](?![\w.]\w|\w))?"
)
_LENGTH_IN_WORDS = r"(?i:\w*met(?:er|re)s?|miles?|yards?|inch(?:es)?|f(?:oo|ee)t)$"
_ROUGHLY = r"(?:(?:about|around|under|over|just|only|less than|another) |[~<>] ?|[0-9]+(?:[-\u2013]| to ))*"
_BEFORE_SECONDS = r"\b(?i:after|at|by|every|for|from|in|is|of|to|was|within)|[0-9] ?(?:m|min)|[:=~<>]"
_OPENING_QUOTE = r"(?:\u201c|(?<![\w.,!?%)'\u2019\u2026])\"(?!\s))"
_OF_A_SIZE = r"\.(?: \p{Ll}|$)|[,;)]|$| (?:long|wide|tall|high|deep|thick|apart|across|of|in|by|x|\u00d7)\b"


def read_unit(text: str, at: int, number_start: int | None = None) -> tuple[Unit, int] | None:
    """Return the unit whose symbol is at `at`, and its end. It follows the number at `number_start`."""
    found = match(_UNIT, text, at)
    if not found:
        return None
    symbol = found["symbol"]
    end = found.end()
    is_attached = preceded_by(r"[0-9]", text, at)
    unit = _look_up(symbol, is_attached=is_attached)
    if unit is None and found["power"] and followed_by(_LENGTH_IN_WORDS, symbol, 0):
        unit = Unit(symbol, symbol, kind="length")
    if number_start is not None and not (found["shape"] or found["power"]):
        unit = _after_a_number(symbol, unit, text, number_start, at)
    if unit is None:
        return None
    # "1h30m" and "6ft2in" go on with digits, and "25d08A" is a code.
    goes_on = r"[0-9]{1,2}(?:min|m|s|h|in|oz)?\b|[0-9]{1,2}[hm][0-9]"
    if symbol.isalpha() and followed_by(r"[0-9]", text, end) and not followed_by(goes_on, text, end):
        return None
    if found["shape"] or found["power"]:
        is_square = (found["shape"] or "").lower() == "sq" or (found["power"] or "").endswith(("2", "\u00b2"))
        unit = _raised(unit, is_square=is_square)
    if len(symbol) > 1 or unit.kind == "kitchen":
        end = past_dot(text, end)
    return unit, end


def read_length_mark(text: str, at: int) -> tuple[Unit, int] | None:
    """Read the mark for feet or inches, unless it closes a quotation."""
    if found := match(rf"{INCH_MARK}(?![^\Wx]|x\D)", text, at):
        is_quoted = preceded_by(rf"{_OPENING_QUOTE}(?:[^\"\u201c\u201d]|[0-9]\" ?[x\u00d7])*", text, at)
        closes_later = followed_by(rf"(?: \p{{L}}| ?x)[^\"\u201c\u201d]*(?<![\s0-9=:(])[\"\u201d](?!\w)", text, found.end())
        is_a_year = preceded_by(r"\b[0-9]{4}", text, at)  # whose quotation began in an earlier sentence
        is_a_name = (number := match(r"(?<=\b([0-9]+))", text, at)) and follows("label", text, number.start(1))
        if found[0] == "\u2033" or not (is_a_year or is_a_name or (is_quoted and not closes_later)):
            return tables.units()["in"], found.end()
    elif match(rf"{FOOT_MARK}(?![^\Wx]|x\D)", text, at):
        opening = compiled(r"(?<!\w)['\u2018](?![0-9]{2}s?\b(?!'))").search(text, 0, at)
        if not opening:
            return tables.units()["ft"], at + 1
    return None


def _look_up(symbol: str, *, is_attached: bool) -> Unit | None:
    if unit := tables.units().get(symbol):
        return unit
    unit = tables.units_in_any_case().get(symbol.lower())
    if unit is None or is_attached or not symbol.isalpha():
        return unit
    if symbol.isupper() and len(symbol) == 2:  # "5 ML models" and "3 HR staff" have no unit
        return unit if symbol in ("KG", "KM", "OZ", "LB") else None
    return unit if unit.alone or len(symbol) > 2 or symbol == "Hr" or symbol in ("gb", "ft") else None


def _raised(unit: Unit, *, is_square: bool) -> Unit:
    if unit.kind == "length":
        shape = "square" if is_square else "cubic"
        return Unit(f"{shape} {unit.singular}", f"{shape} {unit.plural}", unit.kind)
    power = "squared" if is_square else "cubed"
    return Unit(f"{unit.singular} {power}", f"{unit.plural} {power}")


def _after_a_number(symbol: str, unit: Unit | None, text: str, number_start: int, at: int) -> Unit | None:
    """Settle the symbols that mean several things. `unit` is what the table says where there is no other evidence."""
    end = at + len(symbol)
    is_attached = preceded_by(r"\p{N}", text, at)
    if len(symbol) == 1 and symbol.isascii() and symbol.isalpha():
        if follows("label", text, number_start) or preceded_by(r"\p{L}{2}/|(?<![0-9])\p{L}-", text, number_start):
            return None
        if followed_by(r"['\u2019.&]\p{L}" if is_attached else r"['\u2019.&-]\p{L}", text, end):
            return None
        if symbol.isupper() and not is_attached and followed_by(r"\.? (?:\p{Lu}\p{Ll}|[0-9]+[a-z]{2}\b)", text, end):
            unit = None  # "310 W Juniper" and "2 L. Smith"
    if by_shape := _by_shape(symbol, text, number_start, end):
        return by_shape
    senses = tables.unit_senses().get(symbol, {})
    is_an_ingredient = followed_by(rf"[0-9]?(?:[ /.-][0-9]{{1,2}}){{0,2}}[^0-9]{{1,3}}\b\.?(?: of|{NOUN})", text, number_start)
    possible = [topic for topic, sense in senses.items() if is_an_ingredient or not sense or sense.kind != "kitchen"]
    if topic := nearest_topic(possible, text, number_start, end):
        return senses[topic]
    match symbol:
        case "in":
            follows_a_size = preceded_by(r"f(?:ee)?t\.? |[0-9] ?[x\u00d7] ?", text, number_start)
            return unit if is_attached or follows_a_size or followed_by(_OF_A_SIZE, text, end) else None
        case "m":  # without a space, it is as often minutes or millions
            return unit if not is_attached or followed_by(r" long", text, end) else None
        case "s":
            is_timed = preceded_by(rf"(?:{_BEFORE_SECONDS}) ?{_ROUGHLY}", text, number_start)
            is_decimal = "." in text[number_start:at]
            return unit if is_timed or is_decimal or not is_attached or mentions("duration", text) else None
        case "d":
            is_dimension = preceded_by(r"\b[1-4]", text, at) and not followed_by(r" ago\b| ?[0-9]+h", text, end)
            return unit if is_attached and not is_dimension else None
        case "N" | "J" | "U":
            return unit if followed_by(r"/| of\b|[.,;]?$", text, end) else None
        case "C" | "F":
            is_warm = preceded_by(rf"[0-9.]{{2}} ?|[-\u2212\u2013][0-9] ?|\b{FUNCTION_WORD} [0-9] ?", text, at)
            return tables.units()[f"\u00b0{symbol}"] if is_warm and not followed_by(r"[+#]| batter", text, end) else None
        case "p":
            return PENNY if is_attached and at - number_start <= 2 else None
        case "x" | "X":
            is_a_factor = is_attached and followed_by(r"/\p{L}| \p{L}{2}| a |[-\u2013][0-9.]+x \p{L}", text, end)
            return TIMES if is_a_factor else None
        case "um":
            return unit if is_attached else None
    return unit


def _by_shape(symbol: str, text: str, number_start: int, end: int) -> Unit | None:
    """Tell minutes from meters by what stands right beside them: "2h 15m", "in 15m", "3m x 4m" or "5m/s"."""
    if symbol != "m":
        return None
    if followed_by(r" ?[x\u00d7] ?[0-9]|/(?:s|min)\b", text, end) or preceded_by(r"[0-9m] ?[x\u00d7] ?", text, number_start):
        return tables.units()["m"]
    is_a_part = preceded_by(r"[0-9] ?h ?", text, number_start) or followed_by(r" ?[0-9.]+ ?s\b", text, end)
    is_a_wait = followed_by(rf"(?<=\b(?i:in|every|after) {_ROUGHLY})[0-9]{{1,2}}m(?! of|{NOUN})", text, number_start)
    return tables.units()["min"] if is_a_part or (is_a_wait and not mentions("way", text)) else None
