"""Cuts a long sentence at its clauses, for a stream from a network that gives no audio until a run has ended."""

import itertools
from collections.abc import Iterator

import regex

from kitten_speech.text.chunk import splitting

# Lengths are in characters.
LONG_SENTENCE = 50
SHORTEST_CLAUSE = 12
GROWTH = 3  # a part holds one clause, or up to this many times all the text before it
_WORD = r"[\p{L}\p{M}]++"
_INSIDE_A_NUMBER = regex.compile(r"(?<=\d\W+)\d|(?<=(?:thousand|illion), )")


def cut_at_clauses(sentence: str, written: str, before: float) -> Iterator[str]:
    """Yield the parts of a sentence that follows a text of the length `before`, and that was written as `written`."""
    ends = _clause_ends(sentence, written)
    start = 0
    while ends and splitting.length(sentence[start:]) > max(GROWTH * before, LONG_SENTENCE):
        fitting = [end for end in ends if splitting.length(sentence[start:end]) <= GROWTH * before]
        end = fitting[-1] if fitting else ends[0]
        yield sentence[start:end].rstrip()
        before += splitting.length(sentence[start:end])
        start, ends = end, [later for later in ends if later > end]
    yield sentence[start:]


def _clause_ends(sentence: str, written: str) -> list[int]:
    """List the marks that the writer has set, and that have more than a word or two on both sides.

    A date or a telephone number is spelled out with commas too, but the words around those were not written.
    """
    before_a_mark = set(regex.findall(rf"({_WORD})\s*+\p{{P}}", written.casefold()))
    after_a_mark = set(regex.findall(rf"\p{{P}}\s*+({_WORD})", written.casefold()))
    ends = []
    for end, following in itertools.pairwise([*splitting.clause_ends(sentence), len(sentence)]):
        left, right = sentence[:end].casefold(), sentence[end:following].casefold()
        was_written = before_a_mark.intersection(_words(left)[-1:]) or after_a_mark.intersection(_words(right)[:1])
        is_long = min(splitting.length(left), splitting.length(right)) >= SHORTEST_CLAUSE
        if was_written and is_long and not _INSIDE_A_NUMBER.match(sentence, end):
            ends.append(end)
    return ends


def _words(text: str) -> list[str]:
    return regex.findall(_WORD, text)
