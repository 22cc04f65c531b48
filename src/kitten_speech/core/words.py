"""When each word is said."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

FORMAT = 1


@dataclass(frozen=True)
class Word:
    word: str
    start: float  # in seconds
    end: float
    # It is input[offset : offset + length], in code points. None for the text of a document, such as a PDF.
    offset: int | None = None
    length: int | None = None


def as_json(words: Sequence[Word]) -> list[dict[str, Any]]:
    return [{name: value for name, value in asdict(word).items() if value is not None} for word in words]


def timestamps_file(words: Sequence[Word]) -> bytes:
    return json.dumps({"format": FORMAT, "words": as_json(words)}, ensure_ascii=False).encode() + b"\n"
