"""The checkpoint's tokenizer, set up as transformers sets it up. test_upstream.py compares the two."""

import json
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, normalizers, pre_tokenizers

from kitten_speech.errors import LoadError

# Qwen's published rule for the pieces that no token may span. Each alternative is one kind of piece.
QWEN_PIECES = "|".join(
    [
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)",
        r"[^\r\n\p{L}\p{N}]?\p{L}+",
        r"\p{N}",
        r" ?[^\s\p{L}\p{N}]+[\r\n]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
)


def load_tokenizer(folder: Path) -> Tokenizer:
    try:
        tokenizer: Tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        config_file = folder / "tokenizer_config.json"
        config = json.loads(config_file.read_bytes()) if config_file.exists() else {}
    except Exception as error:  # tokenizers raises nothing more exact
        raise LoadError(f"cannot read the tokenizer in {folder}: {error}. Fetch it again.") from None
    if config.get("tokenizer_class", "Qwen2Tokenizer").startswith("Qwen2Tokenizer"):
        # transformers takes only the vocabulary from the file, and the rest from this class.
        tokenizer.normalizer = normalizers.NFC()
        to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=bool(config.get("add_prefix_space")), use_regex=False)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Split(Regex(QWEN_PIECES), "isolated"), to_bytes]
        )
    added = sorted(config.get("added_tokens_decoder", {}).items(), key=lambda entry: int(entry[0]))
    tokenizer.add_tokens([AddedToken(**token) for _, token in added if tokenizer.token_to_id(token["content"]) is None])
    tokenizer.encode_special_tokens = bool(config.get("split_special_tokens"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer
