"""Finds the words as they were written in the words that were said: "$5" is one word, and was said as two."""

import difflib
import itertools
import math
from collections.abc import Sequence

import regex

from kitten_speech.text import markup, spans
from kitten_speech.text.english.reader import read_english
from kitten_speech.text.markup import without_markup
from kitten_speech.words import Word

# Where a script has no spaces, each character is a word. A dash ends a word, as a space does.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_TOKEN = (
    rf"[\p{{Ps}}\p{{Pi}}]*+[{_UNSPACED}][\p{{P}}\p{{M}}\u30fc--\p{{Ps}}\p{{Pi}}]*+"
    rf"|\u2014*+[^\s\u2014{_UNSPACED}]++\u2014*+"
)
_SAID_ALONE = r"[\w\p{Sc}\p{Sm}&%@\u00b0\u00a7--_|~]"
_WINDOW_SLACK = 20  # words


def find_words(text: str) -> list[regex.Match[str]]:
    """Each with the punctuation that touches it. Punctuation that stands alone is no word."""
    tokens = spans.compiled(f"(?V1){_TOKEN}").finditer(text)
    return [token for token in tokens if spans.compiled(f"(?V1){_SAID_ALONE}").search(token[0])]


def words_of(text: str) -> list[str]:
    return [found[0] for found in find_words(text)]


def as_written(spoken: Sequence[Word], written: str) -> list[Word]:
    """Every word of `written`, which has no markup, with the times of what was said for it."""
    words, said = find_words(written), [_key(each.word) for each in spoken]
    if not spoken:
        return []
    keys = [_key(word[0]) for word in words]
    if keys == said:
        return [Word(word[0], each.start, each.end) for word, each in zip(words, spoken, strict=True)]

    groups = _read_together(written, words)
    group_edges = _edges([reading for _, reading in groups], said)
    edges = []
    for (group, _), (low, high) in zip(groups, itertools.pairwise(group_edges), strict=True):
        inner = _edges([[_key(word)] for word in group], said[int(low) : int(high)])
        edges += [low, *(min(max(int(low) + edge, low), high) for edge in inner[1:-1])]
    places = itertools.pairwise([*edges, len(said)])
    return [_timed(word[0], spoken, first, last) for word, (first, last) in zip(words, places, strict=False)]


def split_like(written: str, texts: Sequence[str]) -> list[str]:
    """Cut `written` where its reading was cut into `texts`."""
    if len(texts) < 2:
        return [written.strip()]
    words = find_words(written)
    readings = [[_key(word) for word in words_of(without_markup(markup.as_written(text)))] for text in texts]
    cuts, done = [0], 0
    for reading, following in itertools.pairwise(readings):
        window = words[done : done + len(reading) + len(following) + _WINDOW_SLACK]
        edges = _edges([[_key(word[0])] for word in window], reading + following)
        done += sum(start < len(reading) for start in edges[:-1])
        cuts.append(words[done].start() if done < len(words) else len(written))
    return [written[start:end].strip() for start, end in itertools.pairwise([*cuts, len(written)])]


def _read_together(written: str, words: Sequence[regex.Match[str]]) -> list[tuple[list[str], list[str]]]:
    """The words in groups that have one reading, such as "$5 million", each with the keys of that reading.

    English readings serve for any language: where they are not what was said, their lengths still guide the match.
    """
    found = list(spans.scan(read_english, written, 0, len(written)))
    inside_a_span = {at for span in found for at in range(span.start + 1, span.end)}
    groups: list[list[regex.Match[str]]] = []
    for word in words:
        if groups and word.start() in inside_a_span:
            groups[-1].append(word)
        else:
            groups.append([word])
    readings = []
    for group in groups:
        start, end = group[0].start(), group[-1].end()
        own = [
            spans.Span(max(span.start - start, 0), span.end - start, span.value)
            for span in found
            if span.start < end and span.end > start
        ]
        reading = words_of(spans.say(written[start:end], own))
        readings.append(([word[0] for word in group], [_key(word) for word in reading]))
    return readings


def _edges(units: Sequence[Sequence[str]], said: Sequence[str]) -> list[float]:
    """Where in `said` each unit starts, and where the last ends. A stretch that matches nothing is shared evenly."""
    expected = [key for unit in units for key in unit]
    places: list[float] = []
    matcher = difflib.SequenceMatcher(None, expected, said, autojunk=False)
    for _, first, last, first_said, last_said in matcher.get_opcodes():
        count = last - first
        shares = [index * (last_said - first_said) / count for index in range(count)]
        has_a_word_for_each = last_said - first_said >= count
        places += [first_said + (int(share) if has_a_word_for_each else share) for share in shares]
    places.append(len(said))
    between_units = [places[length] for length in itertools.accumulate(map(len, units[:-1]))]
    return [0, *between_units, len(said)] if units else [0]


def _timed(word: str, spoken: Sequence[Word], first: float, last: float) -> Word:
    """`first` and `last` are places in `spoken`, where 2.5 is the middle of the third word."""

    def time_at(place: float, index: int) -> float:
        said = spoken[index]
        return said.start + (place - index) * (said.end - said.start)

    start = time_at(first, min(int(first), len(spoken) - 1))
    if last == first:
        return Word(word, start, start)
    return Word(word, start, time_at(last, math.ceil(last) - 1))


def _key(word: str) -> str:
    return "".join(filter(str.isalnum, word)).casefold()
