"""KittenTTS 0.8. kittenml prepares the inputs and trims the output; only the session is ours."""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from kitten_speech.audio.clip import loud_frames
from kitten_speech.audio.wav import Samples
from kitten_speech.engines.phoneme.engine import Driver, TooLong
from kitten_speech.engines.phoneme.session import Run, Session
from kitten_speech.job import Job
from kitten_speech.models.catalog import SAMPLE_RATE, small
from kitten_speech.options import Options
from kitten_speech.request import Request

MAX_TOKENS = 512
DEFAULT_VOICE = "expr-voice-5-m"  # kittenml's
FRAME = SAMPLE_RATE // 50


class Kitten(Driver):
    def __init__(self, folder: Path, options: Options) -> None:
        super().__init__(folder, options)
        self._config = json.loads((folder / "config.json").read_bytes())
        with np.load(folder / self._config["voices"]) as styles:
            aliases = self._config.get("voice_aliases", {})
            voices = dict.fromkeys([*aliases, *styles.files], "en")
        default = next((name for name in voices if aliases.get(name, name) == DEFAULT_VOICE), next(iter(voices)))
        self.capabilities = small(voices, default)
        self._kitten: Any = None

    def load(self, voice: str) -> None:
        from unittest.mock import patch

        from kittenml.kittentts_legacy import build_onnx_model

        if self._kitten is None:
            self._session = Session(self.folder / self._config["model_file"], self.options.threads)
            with patch("onnxruntime.InferenceSession"):  # or it would load the graph a second time
                self._kitten = build_onnx_model(self._config, self.folder, None, None, "cpu")

    def split(self, text: str, language: str, job: Job) -> list[str]:
        from kittenml.preprocess import TextPreprocessor, chunk_text

        with job.interruptible():
            return list(
                chunk_text(TextPreprocessor(remove_punctuation=False)(text) if self.options.clean_text else text)
            )

    def synthesize(self, text: str, request: Request, run: Run) -> Samples:
        from kittenml.preprocess import chunk_text

        sentences = chunk_text(text) if self.options.text == "clean" else [text]  # kittenml takes one at a time
        return np.concatenate([self._sentence(sentence, request, run) for sentence in sentences])

    def _sentence(self, text: str, request: Request, run: Run) -> Samples:
        outputs: list[Samples] = []

        def infer(names: None, feeds: dict[str, Any]) -> list[Samples]:
            if feeds["input_ids"].size > MAX_TOKENS:
                raise TooLong
            outputs.append(self._session(feeds, run))
            return outputs

        self._kitten.session = SimpleNamespace(run=infer)
        kept = self._kitten.generate_single_chunk(text, request.voice, request.speed).size
        whole = outputs[0].ravel()
        return whole[: _end_of_word(whole, kept) if self.options.text == "clean" else kept]


def _end_of_word(wave: Samples, cut: int) -> int:
    """kittenml drops a fixed tail. If a word sounds across that cut and then dies away, it is kept to its end."""
    for end in range(max(cut, FRAME), len(wave) + 1, FRAME):
        if not loud_frames(wave[end - FRAME : end], SAMPLE_RATE)[0]:
            return end
    return cut
