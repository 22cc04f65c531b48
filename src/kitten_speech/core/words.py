"""When each word is said."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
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


class LazyWords(Sequence[Word]):
    """Words that are timed when they are first read. `compute` must not keep a model in memory."""

    def __init__(self, compute: Callable[[], list[Word]]) -> None:
        self._compute = compute

    @cached_property
    def computed(self) -> list[Word]:
        return self._compute()

    def __getitem__(self, index: Any) -> Any:
        return self.computed[index]

    def __len__(self) -> int:
        return len(self.computed)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self.computed,)


def as_json(words: Sequence[Word]) -> list[dict[str, Any]]:
    return [{name: value for name, value in asdict(word).items() if value is not None} for word in words]


def timestamps_file(words: Sequence[Word]) -> bytes:
    return json.dumps({"format": FORMAT, "words": as_json(words)}, ensure_ascii=False).encode() + b"\n"
