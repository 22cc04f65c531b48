"""Prompts, sampling settings and token budgets, as kittenml makes them but without its seconds of imports."""

import importlib.metadata
import sys
from functools import partial
from pathlib import Path

import torch
from tokenizers import Tokenizer

from kitten_speech.core.job import never_cancelled
from kitten_speech.core.request import Request
from kitten_speech.hub.cache import cached
from kitten_speech.models.kitten2.device import return_freed_memory
from kitten_speech.models.kitten2.lm.prompt import Prompt
from kitten_speech.models.kitten2.lm.sampler import Settings
from kitten_speech.models.kitten2.upstream import child
from kitten_speech.models.kitten2.voice.conditioning import Conditioning
from kitten_speech.models.kitten2.weights.checkpoint import Checkpoint
from kitten_speech.text.chunk import splitting
from kitten_speech.text.kittenml_files import kittenml_module
from kitten_speech.text.passage import Passage

# kittenml's values. test_upstream.py compares them.
PENALTIES = {"repetition_penalty": 1.1, "token_run_penalty": 1.3, "token_run_grace": 10}
TOKENS_PER_SECOND = 25
SLACK = 1.8  # a chunk's budget, as a multiple of the tokens that its text is expected to take
MIN_BUDGET, MAX_BUDGET = 200, 1000


def _tokenizer_json(folder: Path) -> bytes:
    from transformers import AutoTokenizer  # which does not take tokenizer.json as it stands

    return str(AutoTokenizer.from_pretrained(folder).backend_tokenizer.to_str()).encode()


class Prompts:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._config = checkpoint.config
        self._generation = checkpoint.config.get("generation", {})
        self._front_end = checkpoint.model.front_end
        self.token_map = kittenml_module("tokens").TokenMap.from_config(self._config)
        self.presets = list(self._config["decode_presets"])
        folder = checkpoint.lm_folder

        def write(path: Path) -> None:
            if "transformers" in sys.modules or not child.available():
                path.write_bytes(_tokenizer_json(folder))
            else:
                return_freed_memory()
                path.write_bytes(child.call(partial(_tokenizer_json, folder), never_cancelled))

        sources = checkpoint.cache_sources(*sorted(folder.glob("*.json")))
        sources.append(importlib.metadata.version("transformers"))
        with cached(f"tokenizer {folder.resolve()}", sources, write) as path:
            self._tokenizer = Tokenizer.from_file(str(path))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def prompt(self, voice: Conditioning, passage: Passage) -> Prompt:
        builder = kittenml_module("prompt")
        prefix = [self.token_map.start_id]
        if self._generation.get("use_reference_prompt", True):
            transcript = self.tokenize(voice.transcript.strip())
            prefix = builder.build_reference_prefix(self.token_map, transcript, voice.tokens.tolist())
        emotion = []
        emotion_control = self._generation.get("emotion_control")
        if emotion_control and passage.expressive:
            emotion = self.tokenize(emotion_control)
        tokens = builder.build_generation_prompt(self.token_map, self.tokenize(passage.text), prefix, emotion)
        speaker = torch.tensor(voice.speaker)[None]
        return Prompt(voice.digest, speaker, tokens, len(prefix), voice.built_in_voice, passage.text, emotion)

    def settings(self, request: Request) -> Settings:
        """The preset's values and kittenml's penalties, and over them the request's own."""
        preset = self._config["decode_presets"][request.preset]
        window = {"repetition_window": self._generation.get("repetition_window")}
        return {**preset, **PENALTIES, **window, **request.sampling}

    def budget(self, passage: Passage) -> int:
        """The most tokens that a chunk may take."""
        if passage.only_chunk:
            return MAX_BUDGET
        return max(MIN_BUDGET, min(MAX_BUDGET, int(self.expected_tokens(passage) * SLACK)))

    def expected_tokens(self, passage: Passage) -> float:
        return self._front_end.length(passage.text) / splitting.CHARS_PER_SECOND * TOKENS_PER_SECOND

    def tokenize(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)
