"""Speaks with KittenTTS 0.8. kittenml prepares the inputs and trims the output; only the network's run is ours."""

import json
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from kittenml.kittentts_legacy.onnx_model import KittenTTS_1_Onnx
from kittenml.preprocess import chunk_text

from kitten_speech.audio.clip import loud_frames
from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Job
from kitten_speech.core.request import Request
from kitten_speech.models.family import ModelConfig
from kitten_speech.models.kitten08.options import Kitten08Options
from kitten_speech.models.phoneme.engine import PhonemeEngine, TooLong
from kitten_speech.models.phoneme.espeak import espeak_lock, remove_library_copy, with_pronunciations, with_the_letter_a
from kitten_speech.models.phoneme.family import SAMPLE_RATE
from kitten_speech.models.phoneme.loading import load_network
from kitten_speech.models.phoneme.network import Output
from kitten_speech.models.phoneme.session import RequestState
from kitten_speech.models.phoneme.styletts import StyleTtsDecoder
from kitten_speech.models.phoneme.timing import Waveform, timed_phonemes
from kitten_speech.text.blocks import Pronunciation, find
from kitten_speech.text.chunk import splitting

MAX_TOKENS = 512
FRAME = SAMPLE_RATE // 50


class Kitten08Engine(PhonemeEngine):
    def __init__(self, model: ModelConfig[Kitten08Options]) -> None:
        super().__init__(model)
        self._config = json.loads((self.folder / "config.json").read_bytes())
        self._network = load_network(self.folder / self._config["model_file"], model.options, StyleTtsDecoder)
        self._kitten: Any = None
        self._backend: Any = None

    def load_voice(self, name: str) -> None:
        if self._kitten is not None:
            return
        with espeak_lock:
            self._kitten = KittenTTS_1_Onnx(
                _placeholder_network(),
                self.folder / self._config["voices"],
                speed_priors=self._config.get("speed_priors", {}),
                voice_aliases=self._config.get("voice_aliases", {}),
                backend="cpu",
            )
        remove_library_copy(self._kitten.phonemizer)
        self._backend = self._kitten.phonemizer
        self._kitten.phonemizer = SimpleNamespace(phonemize=partial(_phonemize_each, self._backend))

    def sentences(self, text: str, voice: str, job: Job) -> list[str]:
        if self.matches_makers:
            return [text]
        # kittenml takes one at a time, and would cut a pronunciation.
        return splitting.sentences(text) if find(Pronunciation, text) else list(chunk_text(text))

    def synthesize(self, text: str, request: Request, state: RequestState) -> Waveform:
        runs: list[tuple[np.ndarray, Output, Samples]] = []

        def run(names: None, feeds: dict[str, Any]) -> list[Samples]:
            if feeds["input_ids"].size > MAX_TOKENS:
                raise TooLong
            output = self._network(feeds, state)
            samples = output.collect()
            runs.append((feeds["input_ids"], output, samples))
            return [samples]

        self._kitten.session = SimpleNamespace(run=run)
        if not self.matches_makers:
            phonemes = with_pronunciations(with_the_letter_a(text), self.phonemizer(request.voice))
            self._kitten.phonemizer = SimpleNamespace(phonemize=lambda texts: [phonemes])
        length = self._kitten.generate_single_chunk(text, request.voice, request.speed).size
        [(ids, output, untrimmed)] = runs
        if not self.matches_makers:
            length = end_of_word(untrimmed, length)
        symbols = {number: symbol for symbol, number in self._kitten.text_cleaner.word_index_dictionary.items()}
        timed = timed_phonemes([symbols.get(each, "") for each in ids.ravel()], output.token_edges(SAMPLE_RATE))
        return Waveform(length, iter([untrimmed[:length]]), timed, len(untrimmed) - length)

    def phonemizer(self, voice: str) -> Callable[[str], str]:
        backend = self._backend
        return lambda text: " ".join(_phonemize_each(backend, [text]))


def _phonemize_each(backend: Any, texts: list[str]) -> list[str]:
    with espeak_lock:
        return list(backend.phonemize(texts))


def _placeholder_network() -> bytes:
    """kittenml's constructor insists on loading a network. It gets this empty one, and ours takes its place."""
    import onnx

    source = '<ir_version: 8, opset_import: ["" : 17]> placeholder (float x) => (float y) { y = Identity(x) }'
    return bytes(onnx.parser.parse_model(source).SerializeToString())


def end_of_word(wave: Samples, cut: int) -> int:
    """kittenml drops a fixed tail. If a word sounds across that cut and then dies away, it is kept to its end."""
    for end in range(max(cut, FRAME), len(wave) + 1, FRAME):
        if not loud_frames(wave[end - FRAME : end], SAMPLE_RATE)[0]:
            return end
    return cut
