"""The only module that uses kittenml's private names. tests/test_upstream.py fails when they change."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import librosa
import torch
from kittenml.kittentts2 import KittenTTS2, has_expression_tag, vocoder
from kittenml.kittentts2.prompt import build_generation_prompt
from transformers import AutoTokenizer

from kitten_speech.engines.kitten2.checkpoint import DECODER_FILE, FOLDER, Checkpoint
from kitten_speech.engines.kitten2.lm.decode import Prompt
from kitten_speech.job import Job

MAX_NEW_TOKENS = inspect.signature(KittenTTS2.generate).parameters["max_new_tokens"].default


class _WithoutLanguageModel(KittenTTS2):  # type: ignore[misc]
    def _load_language_model(self) -> None:
        self.dtype = torch.float32  # of the speaker embeddings
        self.tokenizer = AutoTokenizer.from_pretrained(str(self.repo_dir / self.config.get("lm_dir", "lm")))


class Upstream:
    """kittenml's model, with the steps of its `generate` available one by one."""

    def __init__(self, checkpoint: Checkpoint, device: str, *, language_model: bool) -> None:
        build = KittenTTS2 if language_model else _WithoutLanguageModel
        # kittenml's one download is answered with the pinned file.
        with (
            patch.object(vocoder, "hf_hub_download", return_value=str(checkpoint.root / DECODER_FILE)),
            warnings.catch_warnings(action="ignore", category=FutureWarning),
        ):
            self.kitten = build(
                checkpoint.root / FOLDER,
                checkpoint.config,
                device=device,
                decoder=checkpoint.options.decoder,
                weights=checkpoint.options.lm_weights,
            )
        self._check: Callable[[], None] = lambda: None
        networks = [self.kitten.codec.s3gen, self.kitten.codec.student, getattr(self.kitten, "model", None)]
        for network in filter(None, networks):
            for module in network.modules():
                if next(module.children(), None) is None or torch.nn.utils.parametrize.is_parametrized(module):
                    module.register_forward_pre_hook(lambda module, arguments: self._check())

    @contextmanager
    def _cancellable(self, job: Job) -> Iterator[None]:
        """Stops between two layers, where an exception leaves nothing half done."""
        self._check = job.check
        try:
            yield
        finally:
            self._check = lambda: None

    def warm_audio_reader(self) -> None:
        """librosa imports and compiles for seconds when it reads its first clip."""
        clip = next(iter(self.kitten.voices.values()))["reference"]
        librosa.load(clip, sr=self.kitten.sample_rate, duration=0.1)

    def voice(self, name: str, job: Job) -> dict[str, Any]:
        """A voice's prompt prefix, speaker embedding and decoder conditioning. kittenml caches them."""
        with self._cancellable(job):
            reference: dict[str, Any] = self.kitten._voice_reference(name)
        return reference

    def settings(self, preset: str) -> dict[str, Any]:
        return {**self.kitten.advanced_options, **self.kitten.decode_presets[preset]}

    def budget(self, chunk: str, *, alone: bool) -> int:
        return int(self.kitten._chunk_budget(chunk, MAX_NEW_TOKENS, single_chunk=alone))

    def emotion(self, text: str) -> list[int] | None:
        """The control that precedes every chunk of a text with markup."""
        control = self.kitten.emotion_control
        return self._encode(control) if control and has_expression_tag(text) else None

    def prompt(self, voice: str, chunk: str, emotion: list[int] | None, job: Job) -> Prompt:
        reference = self.voice(voice, job)
        prefix = reference["prefix"] if self.kitten.use_reference_prompt else None
        tokens = build_generation_prompt(self.kitten.token_map, self._encode(chunk), prefix, emotion)
        return Prompt(voice, reference["embedding"], tokens, len(prefix) if prefix else 1)

    def generate(
        self, voice: str, chunk: str, emotion: list[int] | None, preset: str, budget: int, job: Job
    ) -> list[int]:
        """kittenml's own token ids for a chunk. It returns only the audio tokens, which hides whether it was cut."""
        kitten, generate = self.kitten, self.kitten.model.generate
        tokens: list[int] = []

        def recording(prompt: torch.Tensor, **arguments: Any) -> Any:
            output = generate(prompt, **arguments)
            tokens.extend(output[0, prompt.shape[1] :].tolist())
            return output

        reference, settings = self.voice(voice, job), self.settings(preset)
        with self._cancellable(job), patch.object(kitten.model, "generate", recording):
            kitten._generate_tokens(reference, chunk, settings, budget, kitten.use_reference_prompt, emotion, settings)
        return tokens

    def decode(self, voice: str, codes: list[int], job: Job) -> Any:
        """The waveform, or None without codes."""
        conditioning = self.voice(voice, job)["conditioning"]
        with self._cancellable(job):
            return self.kitten.codec.decode(conditioning, codes)

    def _encode(self, text: str) -> list[int]:
        return list(self.kitten.tokenizer.encode(text, add_special_tokens=False))
