"""Chooses a homograph's reading from its sentence.

A reading's score has three parts: how well its parts of speech fit the place, which is learned from all words; what
speaks for this reading alone; and whether one of its cue words stands near. `tools/train_homographs.py` fits them.
"""

import functools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import regex

from kitten_speech.text.normalize.spans import followed_by
from kitten_speech.text.pronounce import data_files
from kitten_speech.text.pronounce.context import Context, tokenize
from kitten_speech.text.pronounce.ipa import Accent, Sounds, with_s

# "third" is a verb in -s, and "past" a past tense or a participle.
PARTS_OF_SPEECH = ("noun", "adjective", "verb", "past", "plural", "third", "name")
_parsed = functools.cache(json.loads)
_IN_S = {"noun": "plural", "verb": "third"}


@dataclass(frozen=True)
class Reading:
    name: str
    parts_of_speech: tuple[str, ...]
    american: str
    british: str
    cues: frozenset[str]

    def in_s(self) -> "Reading":
        parts = tuple(_IN_S[part] for part in self.parts_of_speech if part in _IN_S)
        return replace(self, parts_of_speech=parts, american=with_s(self.american), british=with_s(self.british))


@dataclass(frozen=True)
class Weights:
    """Each row stays a text in JSON until it is needed. Parsing them all would hold up the first sentence."""

    grammar: dict[str, str]  # by feature, a list with a weight for each part of speech
    sense: dict[str, str]  # by reading, an object with a weight for each feature
    cue: float

    def choose(self, context: Context) -> Reading:
        rows = [json.loads(self.grammar[feature]) for feature in context.grammar() if feature in self.grammar]
        fit = dict(zip(PARTS_OF_SPEECH, map(sum, zip(*rows, strict=True)), strict=True))
        features = list(context.sense())

        def score(reading: Reading) -> float:
            own = _parsed(self.sense.get(reading.name, "{}"))
            grammar = math.log(sum(math.exp(fit[part]) for part in reading.parts_of_speech))
            cue = self.cue + own.get("cue", 0) if reading.cues & context.words else 0
            return grammar + sum(own.get(feature, 0) for feature in features) + cue

        return max(readings()[context.token.word], key=score)


@functools.cache
def readings() -> dict[str, list[Reading]]:
    """Map each homograph, as it is written, to its readings."""
    by_word: dict[str, list[Reading]] = {}
    for name, parts, american, british, *rest in data_files.read_table("homographs.tsv"):
        takes_s, cues = (*rest, "", "")[:2]
        word = name.partition("_")[0]
        reading = Reading(name, tuple(parts.split()), american, british, frozenset(cues.split()))
        by_word.setdefault(word, []).append(reading)
        if takes_s:
            by_word.setdefault(word + ("es" if word.endswith(("s", "x")) else "s"), []).append(reading.in_s())
    return by_word


@functools.cache
def trained_weights() -> Weights:
    trained = data_files.read_trained(data_files.WEIGHTS)
    return Weights(trained["grammar"], trained["sense"], trained["cue"])


def read_homographs(text: str, accent: Accent) -> Iterator[Sounds]:
    if readings().keys().isdisjoint(regex.findall(r"\p{L}+", text.lower())):
        return
    tokens = tokenize(text)
    for index, token in enumerate(tokens):
        if token.word in readings():
            reading = trained_weights().choose(Context(tokens, index))
            ipa = reading.american if accent.is_american else reading.british
            if not accent.is_american and token.word.endswith("r") and followed_by(" [aeiou]", text, token.end):
                ipa += "ɹ"
            yield Sounds(token.start, token.end, ipa)
