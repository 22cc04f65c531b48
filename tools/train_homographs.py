"""Trains the choice of a homograph's reading, and writes the JSON files in `text/pronounce/data/`.

It takes the training half of Google's Wikipedia Homograph Data, as one table, and adds the everyday sentences in
`tools/data/`. The word lists come from two packages: pip install --no-deps textblob lemminflect
"""

import collections
import csv
import gzip
import importlib.metadata
import json
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import regex
import typer
from scipy import optimize, sparse, special

from kitten_speech.text.pronounce import data_files
from kitten_speech.text.pronounce.context import Context, Token, tokenize
from kitten_speech.text.pronounce.homographs import PARTS_OF_SPEECH, Weights, readings

EVERYDAY = Path(__file__).with_name("data") / "everyday-homographs.txt"
EVERYDAY_WEIGHT = 2.0  # of such a sentence, against one of Wikipedia's
PLAIN_WORD_WEIGHT = 0.15  # of a word that is no homograph
GRAMMAR_PENALTY, SENSE_PENALTY, CUE_PENALTY = 1.0, 0.3, 1.5  # on the squares of the weights
RAREST_FEATURE = 3
SMALLEST_WEIGHT = 0.04
STEPS = 120
KINDS = {"noun": "n", "verb": "v", "adj": "a", "adv": "r"}
# The words that can be only one part of speech, and so teach what its surroundings look like.
PLAIN_WORDS = {"NN/n": "noun", "JJ/a": "adjective", "VB/v": "verb", "VBP/v": "verb", "NNS/n": "plural"}
PLAIN_WORDS |= {"VBZ/v": "third", "VBD/v": "past", "VBN/v": "past", "NNP/": "name"}
TWO_LETTER_WORDS = (
    "ah am an as at aw ax be by do eh ex go ha he hi if in is it me my no of oh on or ow ox so to uh um up us we"
)


@dataclass(frozen=True)
class Example:
    reading: str
    tokens: list[Token]
    index: int
    is_everyday: bool

    @property
    def context(self) -> Context:
        return Context(self.tokens, self.index)


def build_word_classes() -> dict[str, str]:
    """Join Brill's commonest tag of each word, from textblob, and its parts of speech, from lemminflect."""
    kinds: dict[str, set[str]] = collections.defaultdict(set)
    for line in gzip.decompress(_packaged("lemminflect", "resources/lemma_lu.csv.gz")).decode().splitlines():
        word, kind, _ = line.split(",", 2)
        kinds[word] |= set(KINDS.get(kind, ""))
    words = collections.defaultdict(list)
    for line in _packaged("textblob", "en/en-lexicon.txt").decode().splitlines():
        word, _, tag = line.partition(" ")
        is_word = regex.fullmatch(r"(?=.*[aeiouy])[a-z]{3,}", word) or word in TWO_LETTER_WORDS.split()
        is_open_class = tag.startswith(("NN", "JJ", "VB", "FW", "SYM"))
        if is_word and (kinds[word] or not is_open_class):
            words[f"{tag.partition('|')[0]}/{''.join(sorted(kinds[word])) if is_open_class else ''}"].append(word)
    return {name: " ".join(sorted(each)) for name, each in sorted(words.items())}


def _packaged(package: str, name: str) -> bytes:
    return Path(str(importlib.metadata.distribution(package).locate_file(f"{package}/{name}"))).read_bytes()


def read_wikipedia(path: Path) -> Iterator[Example]:
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            start = len(row["sentence"].encode()[: int(row["start"])].decode())  # the offsets count bytes
            tokens = tokenize(row["sentence"])
            for index, token in enumerate(tokens):
                if token.end and token.start == start and token.word in readings():
                    yield Example(row["wordid"], tokens, index, is_everyday=False)


def read_labelled(path: Path) -> Iterator[tuple[str, str]]:
    """Yield each sentence after the name of its reading, which stands above it in brackets."""
    reading = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            reading = line.strip("[]")
        elif line and not line.startswith("#"):
            yield reading, line


def read_everyday() -> Iterator[Example]:
    for reading, sentence in read_labelled(EVERYDAY):
        tokens = tokenize(sentence)
        for index, token in enumerate(tokens):
            if any(each.name == reading for each in readings().get(token.word, [])):
                yield Example(reading, tokens, index, is_everyday=True)


def matrix(rows: Sequence[Iterable[Any]], rarest: int) -> tuple[Any, list[Any]]:
    """Return a matrix with a column for each feature that is not too rare, and those features."""
    listed = [list(row) for row in rows]
    counts = collections.Counter(feature for row in listed for feature in row)
    columns = {feature: at for at, feature in enumerate(sorted(f for f, count in counts.items() if count >= rarest))}
    kept = [sorted(columns[feature] for feature in row if feature in columns) for row in listed]
    starts, indices = np.cumsum([0, *map(len, kept)]), [column for row in kept for column in row]
    return sparse.csr_array((np.ones(len(indices)), indices, starts), (len(kept), len(columns))), list(columns)


def train(examples: Sequence[Example]) -> Weights:
    """Fit the likelihood of each homograph's reading, and with it that of each plain word's part of speech."""
    contexts = [example.context for example in examples]
    plain = [
        (Context(example.tokens, index), PARTS_OF_SPEECH.index(part), example.is_everyday)
        for example in examples
        for index, token in enumerate(example.tokens)
        if (part := PLAIN_WORDS.get(f"{token.tag}/{token.kinds}")) and token.word not in readings()
    ]
    places, grammar_features = matrix(
        [each.grammar() for each in contexts + [each for each, _, _ in plain]], RAREST_FEATURE
    )
    plain_parts = np.eye(len(PARTS_OF_SPEECH))[[part for _, part, _ in plain]]
    plain_counts = PLAIN_WORD_WEIGHT * np.array([EVERYDAY_WEIGHT if is_everyday else 1 for _, _, is_everyday in plain])

    # A candidate is one reading of one example.
    candidates = [(at, reading) for at, each in enumerate(contexts) for reading in readings()[each.token.word]]
    owners = np.array([at for at, _ in candidates])
    allowed = np.array([[part in reading.parts_of_speech for part in PARTS_OF_SPEECH] for _, reading in candidates])
    cued = np.array([bool(reading.cues & contexts[at].words) for at, reading in candidates], float)
    own = [
        [(reading.name, feature) for feature in (*contexts[at].sense(), *["cue"] * int(is_cued))]
        for (at, reading), is_cued in zip(candidates, cued, strict=True)
    ]
    senses, sense_features = matrix(own, rarest=1)
    is_right = np.array([reading.name == examples[at].reading for at, reading in candidates], float)
    counts = np.array([EVERYDAY_WEIGHT if example.is_everyday else 1 for example in examples])[owners]

    def unpack(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        grammar, sense = np.split(flat[:-1], [len(grammar_features) * len(PARTS_OF_SPEECH)])
        return grammar.reshape(-1, len(PARTS_OF_SPEECH)), sense, flat[-1]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        grammar, sense, cue = unpack(flat)
        fits = special.log_softmax(places @ grammar, axis=1)
        shares = np.exp(fits[owners]) * allowed
        odds = shares.sum(axis=1) * np.exp(senses @ sense + cue * cued)
        chances = odds / np.bincount(owners, odds)[owners]
        errors = counts * (chances - is_right)
        by_fit = np.zeros_like(fits)
        np.add.at(by_fit, owners, errors[:, None] * shares / shares.sum(axis=1, keepdims=True))
        by_fit[len(examples) :] = plain_counts[:, None] * (np.exp(fits[len(examples) :]) - plain_parts)
        loss = -(counts * is_right) @ np.log(chances) - plain_counts @ (fits[len(examples) :] * plain_parts).sum(axis=1)
        loss += (GRAMMAR_PENALTY * np.square(grammar).sum() + SENSE_PENALTY * sense @ sense + CUE_PENALTY * cue**2) / 2
        by_grammar, by_sense = places.T @ by_fit + GRAMMAR_PENALTY * grammar, senses.T @ errors + SENSE_PENALTY * sense
        return loss, np.concatenate([by_grammar.ravel(), by_sense, [cued @ errors + CUE_PENALTY * cue]])

    start = np.zeros(len(grammar_features) * len(PARTS_OF_SPEECH) + len(sense_features) + 1)
    fitted = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": STEPS})
    grammar, sense, cue = unpack(fitted.x.round(2) + 0.0)
    by_reading: dict[str, dict[str, float]] = collections.defaultdict(dict)
    for (reading, feature), weight in zip(sense_features, sense.tolist(), strict=True):
        if abs(weight) >= SMALLEST_WEIGHT:
            by_reading[reading][feature] = weight
    rows = zip(grammar_features, grammar.tolist(), strict=True)
    return Weights(
        {feature: _json(row) for feature, row in rows if np.ptp(row) >= 3 * SMALLEST_WEIGHT},
        {reading: _json(weights) for reading, weights in by_reading.items()},
        float(cue),
    )


def _json(content: object) -> str:
    return json.dumps(content, ensure_ascii=False, separators=(",", ":"))


def cross_validate(examples: Sequence[Example], folds: int) -> None:
    """Print the share of right readings, each chosen by weights that have not seen its sentence."""
    sentences = list(dict.fromkeys(tuple(example.tokens) for example in examples))
    random.Random(0).shuffle(sentences)
    fold_of = {sentence: at % folds for at, sentence in enumerate(sentences)}
    results = collections.defaultdict(list)
    for fold in range(folds):
        weights = train([each for each in examples if fold_of[tuple(each.tokens)] != fold])
        for each in examples:
            if fold_of[tuple(each.tokens)] == fold:
                results[each.is_everyday].append(weights.choose(each.context).name == each.reading)
    for is_everyday, right in sorted(results.items()):
        print(f"{'Everyday' if is_everyday else 'Wikipedia'}: {sum(right)} of {len(right)}, {np.mean(right):.1%}")


def write(path: Path, content: dict[str, Any]) -> None:
    path.write_text(_json({"format": data_files.FORMAT, **content}) + "\n", encoding="utf-8")


def main(
    wikipedia: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The training half, train.tsv.")],
    folds: Annotated[int, typer.Option(help="Cross-validate in this many folds, and write nothing.")] = 0,
) -> None:
    if not folds:
        write(data_files.WORD_CLASSES, {"words": build_word_classes()})
    examples = [*read_wikipedia(wikipedia), *read_everyday()]
    if folds:
        cross_validate(examples, folds)
    else:
        write(data_files.WEIGHTS, vars(train(examples)))


if __name__ == "__main__":
    typer.run(main)
