"""When each word is said."""

import difflib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from kitten_speech.files import atomic

FORMAT = 1


@dataclass(frozen=True)
class Word:
    word: str
    start: float  # in seconds
    end: float


def as_written(spoken: Sequence[Word], written: str) -> Iterator[Word]:
    """The words of `written`, with the times of those that were said for them: "$5" has those of "five dollars"."""
    words = [word for word in written.split() if _key(word)]
    matcher = difflib.SequenceMatcher(
        None, list(map(_key, words)), [_key(each.word) for each in spoken], autojunk=False
    )
    for _, first, last, first_spoken, last_spoken in matcher.get_opcodes():
        count, said = last - first, spoken[first_spoken:last_spoken]
        for index in range(count if said else 0):  # where several words stand for several, they share them evenly
            low = index * len(said) // count
            high = max((index + 1) * len(said) // count, low + 1)
            yield Word(words[first + index], said[low].start, said[high - 1].end)


def write_timestamps(path: Path, words: Sequence[Word]) -> None:
    with atomic(path) as scratch:
        content = {"format": FORMAT, "words": list(map(asdict, words))}
        scratch.write_text(json.dumps(content, ensure_ascii=False) + "\n", encoding="utf-8")


def _key(word: str) -> str:
    return "".join(filter(str.isalnum, word)).casefold()
