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


def as_json(words: Sequence[Word]) -> list[dict[str, Any]]:
    return list(map(asdict, words))


def timestamps_file(words: Sequence[Word]) -> bytes:
    return json.dumps({"format": FORMAT, "words": as_json(words)}, ensure_ascii=False).encode() + b"\n"
