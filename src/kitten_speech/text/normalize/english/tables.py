"""The tables in data/, and the names that come from Unicode's CLDR."""

import csv
import functools
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Unit:
    singular: str
    plural: str
    kind: str = ""  # "length" and "time" have rules of their own
    alone: bool = False  # its symbol means nothing else, even without a number


@dataclass(frozen=True)
class Currency:
    singular: str
    plural: str
    minor: str = ""  # its hundredth
    minor_plural: str = ""


def _rows(name: str) -> list[dict[str, str]]:
    """Read a table, with a row for each spelling. In the file, spaces part those, and _ is a space inside one."""
    with (Path(__file__).parent / f"data/{name}.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [row | {"written": each.replace("_", " ")} for row in rows for each in row["written"].split()]


@functools.cache
def units() -> dict[str, Unit]:
    return {
        row["written"]: Unit(row["singular"], row["plural"], row["kind"], bool(row["alone"])) for row in _rows("units")
    }


@functools.cache
def units_in_any_case() -> dict[str, Unit]:
    """Return the units by their symbols in lower case. Of two that differ only in case, the first counts."""
    return {symbol.lower(): unit for symbol, unit in reversed(units().items()) if len(symbol) > 1}


@functools.cache
def everyday_currencies() -> dict[str, Currency]:
    return {row.pop("written"): Currency(**row) for row in _rows("currencies")}


@functools.cache
def currency(written: str) -> Currency | None:
    """Find a currency by its symbol, such as R$, or its ISO 4217 code."""
    if written in everyday_currencies():
        return everyday_currencies()[written]
    from babel import Locale, numbers

    codes = {symbol: code for code, symbol in Locale("en").currency_symbols.items()}
    code = codes.get(written, written)
    if code not in _currencies_in_use():
        return None
    singular, plural = (numbers.get_currency_name(code, count, "en") for count in (1, 2))
    if singular.endswith(("dollar", "euro")):
        return Currency(singular, plural, "cent", "cents")
    return Currency(singular, plural)


@functools.cache
def _currencies_in_use() -> set[str]:
    from babel.core import get_global

    uses = (use for territory in get_global("territory_currencies").values() for use in territory)
    in_use = {code for code, _start, end, is_tender in uses if is_tender and end is None}
    # These are far more often words or other acronyms.
    return in_use - {"ALL", "AMD", "BAM", "BOB", "BSD", "CUP", "GEL", "GNF", "MAD", "PEN", "SOS", "SSP", "TOP", "UZS"}


@functools.cache
def abbreviations(place: str) -> dict[str, str]:
    """Return those of a place: title (before a name), label (before a number), street, dotted or anywhere."""
    return {row["written"]: row["spoken"] for row in _rows("abbreviations") if row["place"] == place}


@functools.cache
def states() -> dict[str, str]:
    return {row["written"]: row["spoken"] for row in _rows("states")}


@functools.cache
def symbols() -> dict[str, str]:
    return {row["written"]: row["spoken"] for row in _rows("symbols")}


@functools.cache
def numeral_cues(kind: str) -> set[str]:
    """Return words that come before a Roman numeral: a label, a title, or a monarch's or another given name."""
    return {row["written"] for row in _rows("numeral-cues") if row["kind"] == kind}
