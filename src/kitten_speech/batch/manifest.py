"""Reads and checks every row before any model loads."""

import csv
import difflib
import hashlib
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kitten_speech.errors import RequestError, quoted
from kitten_speech.job import Watcher
from kitten_speech.models.saved import cloned_voice
from kitten_speech.models.voice import Voice
from kitten_speech.request import Capabilities, Request
from kitten_speech.text.decode import MAX_BYTES, read_text

COLUMNS = ("id", "input", "voice", "preset", "seed", "speed")
TEXT_SUFFIXES = (".txt", ".md", ".markdown")
SHOWN_ERRORS = 20
Record = tuple[str, Mapping[str, Any] | RequestError]  # where it stands, and its fields or what is wrong with it


@dataclass(frozen=True)
class Row:
    id: str
    request: Request
    cloned: Voice | None


def read_rows(source: Path, offered: Capabilities, defaults: Mapping[str, Any], watcher: Watcher) -> list[Row]:
    rows: dict[str, tuple[str, Row]] = {}
    errors, ignored, voices = [], set(), dict[str, Voice | None]()
    for place, record in _records(source):
        try:
            if isinstance(record, RequestError):
                raise record
            ignored |= _other_columns(record)
            row = _row(record, offered, defaults, voices)
            folded = unicodedata.normalize("NFC", row.id).casefold()  # as some file systems compare names
            if folded in rows:
                raise RequestError(f"the id {quoted(row.id)} is also that of {rows[folded][0]}.")
            rows[folded] = place, row
        except RequestError as error:
            errors.append(f"{place}: {error}")
    if errors:
        more = [f"and {len(errors) - SHOWN_ERRORS} more"] * (len(errors) > SHOWN_ERRORS)
        raise RequestError("\n  ".join([f"{source} has errors, so nothing was spoken:", *errors[:SHOWN_ERRORS], *more]))
    if not rows:
        raise RequestError(f"{source} has no rows, or no {', '.join(TEXT_SUFFIXES)} files.")
    if ignored:
        watcher.note(f"Ignoring the columns {', '.join(map(quoted, sorted(ignored)))}.")
    return [row for _, row in rows.values()]


def _other_columns(record: Mapping[str, Any]) -> set[str]:
    others = set(record) - set(COLUMNS)
    for name in others:
        if close := difflib.get_close_matches(name[:20], set(COLUMNS) - set(record), 1, 0.75):
            raise RequestError(f"unknown column {quoted(name)}. Did you mean {close[0]}?")
    return others


def _row(
    record: Mapping[str, Any], offered: Capabilities, defaults: Mapping[str, Any], voices: dict[str, Voice | None]
) -> Row:
    name = str(record["id"]) if type(record.get("id")) is int else record.get("id")
    if not isinstance(name, str) or not name:
        raise RequestError("id is missing, or is not text.")
    if not all(_plain(part) for part in name.split("/")):
        raise RequestError(f"the id {quoted(name)} is not a plain file name inside the output folder.")
    # From the id, so that a row sounds the same wherever and whenever it runs. Small, so that a spreadsheet keeps it.
    seed = int.from_bytes(hashlib.sha256(name.encode()).digest()[:4])
    given = {key: value for key, value in record.items() if key in COLUMNS and value not in (None, "")}
    request = Request.parse({"input": "", "seed": seed, **defaults, **given})
    if request.voice not in voices:
        voices[request.voice] = cloned_voice(request.voice, offered, files=True)
    return Row(name, offered.check(request, cloned=voices[request.voice] is not None), voices[request.voice])


def _plain(name: str) -> bool:
    printable = all(unicodedata.category(each) not in ("Cc", "Cs") and each != "\\" for each in name)
    return printable and 0 < len(name.encode()) <= 200 and not name.startswith(".")


def _records(source: Path) -> Iterator[Record]:
    if source.is_dir():
        return _files(source)
    if source.suffix.lower() in TEXT_SUFFIXES[1:]:
        raise RequestError(f"{source} is one document. Speak it with `say -f`, or name its folder.")
    text = read_text(source).lstrip("\ufeff")
    is_json = source.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith("{")
    return _json_lines(text) if is_json else _table(text)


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


def _table(text: str) -> Iterator[Record]:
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
                yield f"row {number}", _cells(header, cells)
                continue
            header = [cell.lower() for cell in cells]
            if any(header.count(name) > 1 for name in COLUMNS) or not {"id", "input"} <= set(header):
                yield (
                    f"row {number}",
                    RequestError(f"the header must name id and input, once each, not {quoted(cells)}."),
                )
                return
    except csv.Error:
        yield f"row {number + 1}", RequestError('a quote is not closed. Inside a quoted cell, write "" for a quote.')


def _cells(header: list[str], cells: list[str]) -> Mapping[str, Any] | RequestError:
    if any(cell and not (index < len(header) and header[index]) for index, cell in enumerate(cells)):
        return RequestError("it has more cells than the header. Put quotes around a text with commas.")
    record: dict[str, Any] = dict.fromkeys(filter(None, header), "") | {
        k: v for k, v in zip(header, cells, strict=False) if k
    }
    if whole := re.fullmatch(r"([0-9]{1,20})(?:[.,]0+)?", record.get("seed", "")):
        record["seed"] = int(whole[1])
    if re.fullmatch(r"[0-9]*[.,]?[0-9]+", record.get("speed", "")):
        record["speed"] = float(record["speed"].replace(",", "."))
    return record
