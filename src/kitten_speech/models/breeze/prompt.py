"""What the model reads before it speaks: perhaps a reference, perhaps instructions, and the text."""

import re
from dataclasses import dataclass
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor

from kitten_speech.models.breeze.networks import Networks

_LOOKS_SPECIAL = re.compile(r"[<\[][!-;=?-Z\\^-~]{1,40}[>\]]")


@dataclass(frozen=True)
class Reference:
    """Speech whose voice is to go on."""

    transcript: str
    codes: Tensor  # [frames, codebooks]


class Prompts:
    def __init__(self, networks: Networks, folder: Path) -> None:
        self._networks = networks
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._special = {token.content for token in self._tokenizer.get_added_tokens_decoder().values()}

    def embed(self, text: str, instructions: str, reference: Reference | None) -> Tensor:
        """Build the prompt's embeddings. The transcript and the text are encoded each on its own."""
        parts = []
        if reference:
            end_of_audio = reference.codes.new_zeros(1, reference.codes.shape[1])
            parts.append(self._embed_text(f"[S0]{self._plain(reference.transcript)}"))
            parts.append(self._networks.embed_frames(torch.cat([reference.codes, end_of_audio])))
        direction = f"<ins_bos>{self._plain(instructions)}<ins_eos>" if instructions else ""
        parts.append(self._embed_text(f"[S0]{direction}{self._plain(text)}"))
        return torch.cat(parts, dim=1)

    def _embed_text(self, text: str) -> Tensor:
        return self._networks.embed_text(self._tokenizer.encode(text).ids)

    def _plain(self, text: str) -> str:
        """Disarm the prompt's own marks in a user's text."""

        def without_brackets(found: re.Match[str]) -> str:
            return f" {found[0][1:-1]} " if found[0] in self._special else found[0]

        return _LOOKS_SPECIAL.sub(without_brackets, text)
