"""Reads the files in data/, each at its first use. `tools/train_homographs.py` writes those in JSON."""

import functools
import json
from pathlib import Path
from typing import Any

from kitten_speech.errors import LoadError

FORMAT = 1
FOLDER = Path(__file__).with_name("data")
WORD_CLASSES, WEIGHTS = FOLDER / "word-classes.json", FOLDER / "homograph-weights.json"


def read_table(name: str) -> list[list[str]]:
    lines = (FOLDER / name).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def read_trained(path: Path) -> Any:
    content = json.loads(path.read_bytes())
    if content["format"] != FORMAT:
        raise LoadError(f"{path} has format {content['format']}, and not {FORMAT}. Install kitten-speech again.")
    return content


@functools.cache
def word_classes() -> dict[str, str]:
    """Map each common word to its commonest Penn Treebank tag and all its parts of speech, such as "NN/nv"."""
    return {word: name for name, words in read_trained(WORD_CLASSES)["words"].items() for word in words.split()}
