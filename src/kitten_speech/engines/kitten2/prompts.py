"""Prompts, sampling settings and token budgets, as kittenml makes them but without its seconds of imports."""

import importlib.metadata
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer

from kitten_speech.engines.kitten2.checkpoint import Checkpoint
from kitten_speech.engines.kitten2.lm.decode import Prompt
from kitten_speech.models.cache import cached
from kitten_speech.models.voice import Voice
from kitten_speech.text import splitting
from kitten_speech.text.passage import Passage
from kitten_speech.text.reference import kittenml_module

# kittenml's values. tests/test_upstream.py compares them.
PENALTIES = {"repetition_penalty": 1.1, "token_run_penalty": 1.3, "token_run_grace": 10}
TOKENS_PER_SECOND, SLACK = 25, 1.8
MIN_BUDGET, MAX_BUDGET = 200, 1000


class Prompts:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._config, self._generation = checkpoint.config, checkpoint.config.get("generation", {})
        self._clean = checkpoint.options.text == "clean"
        self.token_map = kittenml_module("tokens").TokenMap.from_config(self._config)
        folder = checkpoint.lm_folder

        def write(path: Path) -> None:
            from transformers import AutoTokenizer  # which does not take tokenizer.json as it stands

            path.write_bytes(AutoTokenizer.from_pretrained(folder).backend_tokenizer.to_str().encode())

        sources = [*checkpoint.sources(*sorted(folder.glob("*.json"))), importlib.metadata.version("transformers")]
        with cached(f"tokenizer {folder.resolve()}", sources, write) as path:
            self._tokenizer = Tokenizer.from_file(str(path))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def prompt(self, voice: Voice, passage: Passage, *, lasting: str = "") -> Prompt:
        build, control = kittenml_module("prompt"), self._generation.get("emotion_control")
        prefix = None
        if self._generation.get("use_reference_prompt", True):
            transcript = self._encode(voice.transcript.strip())
            prefix = build.build_reference_prefix(self.token_map, transcript, voice.tokens.tolist())
        emotion = self._encode(control) if control and passage.expressive else None
        tokens = build.build_generation_prompt(self.token_map, self._encode(passage.text), prefix, emotion)
        return Prompt(voice.digest, torch.tensor(voice.speaker)[None], tokens, len(prefix) if prefix else 1, lasting)

    def settings(self, preset: str) -> dict[str, Any]:
        window = self._generation.get("repetition_window")
        return {**self._config["decode_presets"][preset], **PENALTIES, "repetition_window": window}

    def budget(self, passage: Passage) -> int:
        """kittenml counts characters, whatever the script."""
        length = splitting.length(passage.text) if self._clean else len(passage.text)
        expected = int(length / splitting.CHARS_PER_SECOND * TOKENS_PER_SECOND * SLACK)
        return MAX_BUDGET if passage.alone else max(MIN_BUDGET, min(MAX_BUDGET, expected))

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)
