"""Reads and checks every row before any model loads."""

import csv
import difflib
import hashlib
import io
import itertools
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kitten_speech.capabilities import Capabilities
from kitten_speech.errors import RequestError, quoted
from kitten_speech.fields import value_type
from kitten_speech.job import Watcher
from kitten_speech.models.saved import cloned_voice
from kitten_speech.models.voice import Voice
from kitten_speech.request import CHOICES, Request
from kitten_speech.text.decode import MAX_BYTES, read_text

REQUEST_COLUMNS = ("id", "input", *CHOICES)  # a model's sampling settings are columns too
TEXT_SUFFIXES = (".txt", ".md", ".markdown")
SHOWN_ERRORS = 20
Record = tuple[str, Mapping[str, Any] | RequestError]  # where it stands, and its fields or what is wrong with it
Columns = Mapping[str, type]  # each column's name, and the type of its values


@dataclass(frozen=True)
class Row:
    id: str
    request: Request
    cloned: Voice | None


def read_rows(source: Path, offered: Capabilities, defaults: Mapping[str, Any], watcher: Watcher) -> list[Row]:
    """`defaults` has the request's fields for the rows that leave them out."""
    fields = CHOICES | offered.sampling.model_fields
    columns: Columns = {"id": str, "input": str} | {name: value_type(field) for name, field in fields.items()}
    rows: list[Row] = []
    places: dict[str, str] = {}  # of each id
    errors: list[str] = []
    ignored: set[str] = set()
    voices: dict[str, Voice | None] = {}
    for place, record in _records(source, columns):
        try:
            if isinstance(record, RequestError):
                raise record
            ignored |= _unknown_columns(record, columns)
            given = {name: value for name, value in record.items() if name in columns and value not in (None, "")}
            row = _row(given, offered, defaults, voices)
            folded = unicodedata.normalize("NFC", row.id).casefold()  # as some file systems compare names
            if folded in places:
                raise RequestError(f"the id {quoted(row.id)} is also that of {places[folded]}.")
            places[folded] = place
            rows.append(row)
        except RequestError as error:
            errors.append(f"{place}: {error}")
    if len(errors) > SHOWN_ERRORS:
        errors[SHOWN_ERRORS:] = [f"and {len(errors) - SHOWN_ERRORS} more"]
    if errors:
        raise RequestError("\n  ".join([f"{source} has errors, so nothing was spoken:", *errors]))
    if not rows:
        raise RequestError(f"{source} has no rows, or no {', '.join(TEXT_SUFFIXES)} files.")
    if ignored:
        watcher.note(f"Ignoring the columns {', '.join(map(quoted, sorted(ignored)))}.")
    return rows


def _unknown_columns(record: Mapping[str, Any], columns: Columns) -> set[str]:
    """Refuses one that looks like a misspelling. Not so for sampling, where "topic" would pass for "top_k"."""
    unknown = set(record) - set(columns)
    for name in unknown:
        if close := difflib.get_close_matches(name[:20], set(REQUEST_COLUMNS) - set(record), 1, 0.75):
            raise RequestError(f"unknown column {quoted(name)}. Did you mean {close[0]}?")
    return unknown


def _row(
    given: dict[str, Any], offered: Capabilities, defaults: Mapping[str, Any], voices: dict[str, Voice | None]
) -> Row:
    """`voices` remembers the cloned voices, so that each file is read once."""
    name = given.pop("id", None)
    if type(name) is int:
        name = str(name)
    if not isinstance(name, str):
        raise RequestError("id is missing, or is not text.")
    if not all(_plain(part) for part in name.split("/")):
        raise RequestError(f"the id {quoted(name)} is not a plain file name inside the output folder.")
    # From the id, so that a row sounds the same wherever and whenever it runs. Small, so that a spreadsheet keeps it.
    seed = int.from_bytes(hashlib.sha256(name.encode()).digest()[:4])
    request = Request.parse({"input": "", "seed": seed, **defaults, **given})
    if request.voice not in voices:
        voices[request.voice] = cloned_voice(request.voice, offered, files=True)
    cloned = voices[request.voice]
    return Row(name, offered.check(request, cloned=cloned is not None), cloned)


def _plain(name: str) -> bool:
    printable = all(unicodedata.category(each) not in ("Cc", "Cs") and each != "\\" for each in name)
    return printable and 0 < len(name.encode()) <= 200 and not name.startswith(".")


def _records(source: Path, columns: Columns) -> Iterator[Record]:
    if source.is_dir():
        return _files(source)
    if source.suffix.lower() in TEXT_SUFFIXES[1:]:
        raise RequestError(f"{source} is one document. Speak it with `say -f`, or name its folder.")
    text = read_text(source).lstrip("\ufeff")
    is_json = source.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith("{")
    return _json_lines(text) if is_json else _table(text, columns)


def _files(folder: Path) -> Iterator[Record]:
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.suffix.lower() in TEXT_SUFFIXES and not path.is_dir() and not any(p[0] == "." for p in name.parts):
            try:
                yield str(name), {"id": name.with_suffix("").as_posix(), "input": read_text(path).strip()}
            except RequestError as error:
                yield str(name), error


def _json_lines(text: str) -> Iterator[Record]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        yield f"line {number}", record if isinstance(record, dict) else RequestError("not a JSON object on one line.")


def _table(text: str, columns: Columns) -> Iterator[Record]:
    """As spreadsheets save it: with commas, semicolons or tabs, and perhaps Excel's sep= line."""
    text = re.sub(r'\A"?sep=."?\n', "", text)
    first = text.lstrip().partition("\n")[0]
    csv.field_size_limit(MAX_BYTES)
    delimiter, header, number = max(",;\t", key=first.count), list[str](), 0
    try:
        for number, cells in enumerate(
            csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True), 1
        ):
            cells = [cell.strip() for cell in cells]
            if not any(cells):
                continue
            if header:
                yield f"row {number}", _cells(header, cells, columns)
                continue
            header = [_column_name(cell, columns) for cell in cells]
            if any(header.count(name) > 1 for name in columns) or not {"id", "input"} <= set(header):
                yield (
                    f"row {number}",
                    RequestError(f"the header must name id and input, once each, not {quoted(cells)}."),
                )
                return
    except csv.Error:
        yield f"row {number + 1}", RequestError('a quote is not closed. Inside a quoted cell, write "" for a quote.')


def _column_name(cell: str, columns: Columns) -> str:
    """People write top_k as "Top K" or "top-k"."""
    joined = re.sub(r"[\s-]+", "_", cell.lower())
    return joined if joined in columns else cell.lower()


def _cells(header: list[str], cells: list[str], columns: Columns) -> Mapping[str, Any] | RequestError:
    record: dict[str, Any] = {}
    for name, cell in itertools.zip_longest(header, cells, fillvalue=""):
        if name:
            record[name] = _typed(cell, columns.get(name, str))
        elif cell:
            return RequestError("it has more cells than the header. Put quotes around a text with commas.")
    return record


def _typed(cell: str, kind: type) -> object:
    """A number as spreadsheets write it, with a decimal point or comma. Anything else stays text, to be refused."""
    if kind is int and (whole := re.fullmatch(r"([0-9]{1,20})(?:[.,]0+)?", cell)):
        return int(whole[1])
    if kind is float and re.fullmatch(r"[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]{1,2})?", cell):
        return float(cell.replace(",", "."))
    return cell
