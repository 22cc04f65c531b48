"""English written forms that kittenml's normalizer misreads, rewritten into ones that it reads well."""

import unicodedata
from collections.abc import Callable

import regex

_UNITS = {"mm": "millimeter", "cm": "centimeter", "km": "kilometer", "m": "meter", "dm": "decimeter"}
_UNITS |= {"ft": "foot", "in": "inch", "yd": "yard", "mi": "mile"}
_PLURALS = {"foot": "feet", "inch": "inches"}
_COMPARISONS = {
    "<=": "less than or equal to",
    ">=": "greater than or equal to",
    "!=": "not equal to",
    "==": "equals",
    "<": "less than",
    ">": "greater than",
}
_DAY = r"(?:Mon|Tues?|Wed|Wednes|Thu|Thurs?|Fri|Sat|Satur|Sun)(?:day)?"
_MONTH = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTHS = f"(?:{'|'.join([*_MONTH, *(name[:3] for name in _MONTH), 'Sept'])})"
_POWERS = {"2": " squared", "3": " cubed"}


def _area(found: regex.Match[str]) -> str:
    amount, per, unit = found[1] or "", found[2], _UNITS[found[3]]
    noun = unit if per or amount.strip() in ("", "1") else _PLURALS.get(unit, unit + "s")
    return f"{amount.strip()}{' per' if per else ''} {'square' if found[4] in ('²', '^2') else 'cubic'} {noun}"


def _power(found: regex.Match[str]) -> str:
    exponent = unicodedata.normalize("NFKC", found[0]).removeprefix("^").replace("\u2212", "-")
    return _POWERS.get(exponent, f" to the power of {exponent}")


def _dotted(found: regex.Match[str]) -> str:
    parts = found[2].split(".")
    if regex.fullmatch(r"[0-3]?\d\.[0-3]?\d\.(19|20)\d\d", found[2]):
        return found[0].replace(".", "/")  # a date
    if len(parts[0]) == 3 and [len(part) for part in parts[1:]] == [3, 4]:
        return "-".join(parts)  # a telephone number
    address = len(parts) == 4 and not found[1] and len(parts[0]) > 1
    return ("version " if found[1] else "") + (" dot " if address else " point ").join(parts)


def _slash(found: regex.Match[str]) -> str:
    above, below = int(found[1]), int(found[2])
    before, after = found.string[: found.start()], found.string[found.end() :]
    date_or_part = regex.search(r"(?i)\b(?:on|by|due|until|since|from) $", before) or after.startswith(" of")
    if above <= below and (below in (10, 100) or above == below == 5) and not date_or_part:
        return f"{above} out of {below}"
    if (above >= below and above > 9) or found[0] == "9/11":
        return f"{found[1]}\ue002{found[2]}"  # kept apart from the normalizer, which would join them again
    return found[0]


def _range(found: regex.Match[str]) -> str:
    telephone = (len(found[1]), len(found[2])) == (3, 4) and not found[2].endswith("00")
    return f"{found[1]} to {found[2]}" if int(found[1]) < int(found[2]) and not telephone else found[0]


_RULES: list[tuple[str, str | Callable[[regex.Match[str]], str]]] = [
    (r"\bhttps?://", ""),
    (r"(?<=\d ?(?:oz|lbs?|ft|yds?|mi|tsp|tbsp|qt|gal|hrs?|mins?|secs?))\.(?= \p{Ll})", ""),  # not a sentence's end
    (r"(?<=\d)\^(?=st|nd|rd|th)", ""),
    (r"\s*(?:-+>|=>|\u2192)\s*", " to "),
    (r"<(\p{L}[\w@.+/-]*)>", r"\1"),  # a key, a type or an address
    (r"\s*(<=|>=|!=|==|(?<![<>])[<>](?![<>]))\s*", lambda found: f" {_COMPARISONS[found[1]]} "),
    (r"(?<=\d) ?m/s(?:²|\^2)", " meters per second squared"),
    (rf"(\d[\d,.]* ?)?(/)?(?<!\p{{L}})({'|'.join(_UNITS)})([²³]|\^[23]\b)", _area),
    (r"(?<=\b\p{L}|[\d)])(?:⁻?[⁰¹²³⁴-⁹]+|\^-?\d+)", _power),
    (r"(?<=\d%?)[\u2013~](?=[$€£]?\d)|(?<=\d ?[ap]\.?m\.?) ?\u2013 ?(?=\d)", " to "),
    (r"(?<![\w.,/:-])(\d{1,9})(?: [\u2013~] |\u2014)(\d{1,9})(?![\w/:-]|[.,]\d)", _range),
    *((rf"(?<=\b{name}) ?[\u2013-] ?(?={name}\b)", " to ") for name in (_DAY, _MONTHS)),
    (r"(?<![\w.,/:-])([1-9]\d{0,3})-([1-9]\d{0,3})(?![\w/:-]|[.,]\d)", _range),
    (r"(?i)(?<![\w.])(?:(?<!version )(v)|v)?(\d+(?:\.\d+){2,})(?!\.?\w)", _dotted),
    (r"(?<![\w/.])(\d{1,4})/(\d{1,4})(?![\w/]|\.\d)", _slash),
    (r"(?<!\w)#(?=\d)", "number "),
    (r"(?<=\b[A-G])#", " sharp"),
    (r"~ ?(?=[$€£]?\d)", "about "),
    (r"(?<=\s)&(?=\s)", "and"),
]


def rewrite(text: str) -> str:
    for pattern, replacement in _RULES:
        text = regex.sub(pattern, replacement, text)
    return text
