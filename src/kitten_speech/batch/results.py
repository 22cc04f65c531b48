"""A batch's results file, which has a line of JSON for each row."""

import json
from pathlib import Path
from typing import Any

from kitten_speech.errors import SpeechError
from kitten_speech.system.files import output_file

FORMAT = 1
RESULTS = "results.jsonl"
LINE_START = f'{{"format": {FORMAT}, "id": '.encode()
Result = dict[str, Any]


def read_results(folder: Path) -> dict[str, Result]:
    """Read each row's result. The last line about a row counts, and a kill may have left half a line at the end."""
    path = folder / RESULTS
    results = {}
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            result = json.loads(line)
            if result["format"] != FORMAT:
                raise LookupError
            results[result["id"]] = result
        except (ValueError, LookupError, TypeError) as error:
            starts_as_ours = LINE_START.startswith(line[: len(LINE_START)])
            is_half_a_line = isinstance(error, ValueError) and starts_as_ours and not line.endswith(b"\n")
            if line.strip() and not is_half_a_line:
                raise SpeechError(
                    f"line {number} of {path} is not a result of format {FORMAT}. Move the file."
                ) from None
    return results


def write_results(folder: Path, results: dict[str, Result]) -> None:
    with output_file(folder / RESULTS) as scratch:
        scratch.write_text("".join(json.dumps(result) + "\n" for result in results.values()))


def is_cut(result: Result) -> bool:
    """Tell whether a token budget cut the row's speech short."""
    return result.get("finish_reason") == "length"
