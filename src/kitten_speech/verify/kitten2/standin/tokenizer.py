"""A byte-level BPE that needs no training text, and spends about as many tokens on English as Qwen's."""

import itertools
import json
import string
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPACE = "Ġ"  # how a byte-level BPE spells a space


def write_tokenizer(folder: Path) -> None:
    letters = string.ascii_lowercase
    starts = [SPACE + letter for letter in string.ascii_letters]
    pairs = ["".join(pair) for pair in itertools.product(letters, repeat=2)]
    merges = [
        *itertools.product([SPACE], string.ascii_letters),
        *itertools.product(letters, letters),
        *itertools.product(starts, pairs),
        *itertools.product(starts, letters),
        *itertools.product(pairs, letters),
    ]
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *(left + right for left, right in merges)]
    tokenizer = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|endoftext|>"])
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    config = {"tokenizer_class": "Qwen2Tokenizer", "eos_token": "<|endoftext|>", "pad_token": "<|endoftext|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
