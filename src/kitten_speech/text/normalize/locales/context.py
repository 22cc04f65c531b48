"""The words around a number, on which its form depends."""

import functools
from dataclasses import dataclass, replace

from kitten_speech.text.normalize.spans import compiled, match, preceded_by

LETTER = r"[\p{L}\p{M}]"
_WORD = rf" ?({LETTER}++)"


@functools.cache
def either(words: str) -> str:
    """Make a pattern of a word list. Each word is itself a pattern, in which `_` stands for a space."""
    return "(?:" + ("|".join(words.split()).replace("_", " ") or "(?!)") + ")"


def is_among(word: str, words: str) -> bool:
    return compiled(f"(?i){either(words)}").fullmatch(word) is not None


@dataclass(frozen=True)
class Context:
    before: str
    after: str
    has_unit: bool = False  # `after` is a unit's name, and so surely what is counted
    range_end: int | None = None  # the number that `after` goes with, if this one starts a range

    def follows(self, words: str) -> bool:
        return preceded_by(rf"(?i:(?<!{LETTER}){either(words)}) ?", self.before, len(self.before))

    def precedes(self, words: str) -> bool:
        return match(rf"(?i) ?{either(words)}(?!{LETTER})", self.after, 0) is not None

    @property
    def next_word(self) -> str:
        found = match(_WORD, self.after, 0)
        return found[1] if found else ""

    @property
    def starts_a_sentence(self) -> bool:
        return not any(map(str.isalnum, self.before))

    def past(self, words: str) -> "Context":
        """Look past these words, such as adjectives that show no gender."""
        found = match(rf"(?i)(?: ?{either(words)}(?= {LETTER}))*", self.after, 0)
        return replace(self, after=self.after[found.end() :]) if found else self

    def with_unit(self, name: str) -> "Context":
        """Take a unit's name, with {} in the number's place, for what follows."""
        return replace(self, after=" " + name.replace("{}", "").strip(), has_unit=True)


NOWHERE = Context("", "")
