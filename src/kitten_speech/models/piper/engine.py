"""Speaks with a Piper voice, sentence by sentence."""

import functools
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import soxr

from kitten_speech.audio.join import Seams
from kitten_speech.audio.wav import Samples
from kitten_speech.core.request import Request
from kitten_speech.models.family import ModelConfig
from kitten_speech.models.phoneme import espeak
from kitten_speech.models.phoneme.engine import PhonemeEngine, TooLong
from kitten_speech.models.phoneme.family import SAMPLE_RATE
from kitten_speech.models.phoneme.loading import load_network
from kitten_speech.models.phoneme.options import PhonemeOptions
from kitten_speech.models.phoneme.session import RequestState
from kitten_speech.models.phoneme.timing import Waveform, concatenate, timed_phonemes
from kitten_speech.models.piper.decoder import VitsDecoder
from kitten_speech.models.piper.voices import PiperVoice, find_voices
from kitten_speech.text.blocks import Pronunciation, find
from kitten_speech.text.normalize.spoken import NO_PHONEMES

MAX_PHONEMES = 400  # the graph has no limit, but it was trained on single sentences
LOADED_VOICES = 4
SENTENCE_GAP_S = 0.2


class PiperEngine(PhonemeEngine):
    seams = Seams(SENTENCE_GAP_S)

    def __init__(self, model: ModelConfig[PhonemeOptions]) -> None:
        super().__init__(model)
        self._voices = find_voices(self.folder)
        self._network = functools.lru_cache(LOADED_VOICES)(lambda path: load_network(path, model.options, VitsDecoder))

    def load_voice(self, name: str) -> None:
        self._network(self._voices[name].network)
        if self._voices[name].phoneme_type == "espeak":
            espeak.backend(self._voices[name].espeak_voice)

    def synthesize(self, text: str, request: Request, state: RequestState) -> Waveform:
        voice = self._voices[request.voice]
        network, rate = self._network(voice.network), voice.config["audio"]["sample_rate"]
        feeds: dict[str, Any] = {"scales": _scales(voice, request.speed)}
        if "sid" in network.inputs:
            feeds["sid"] = np.array([voice.speaker])
        if voice.phoneme_type == "text" and find(Pronunciation, text):
            state.job.warn_once(NO_PHONEMES)
        parts: list[Waveform] = []
        for sentence in _phoneme_sentences(text, voice):
            tokens = _tokens(sentence, voice)
            if not tokens:
                continue
            if parts:
                parts.append(Waveform(np.zeros(int(SENTENCE_GAP_S * rate), np.float32)))
            symbols, ids = zip(*tokens, strict=True)
            output = network(feeds | {"input": np.array([ids]), "input_lengths": np.array([len(ids)])}, state)
            parts.append(Waveform(output.collect(), timed_phonemes(symbols, output.token_edges(rate))))
        whole = concatenate(parts, rate)
        return Waveform(np.asarray(soxr.resample(whole.samples, rate, SAMPLE_RATE)), whole.phonemes)

    def phonemizer(self, voice: str) -> Callable[[str], str]:
        return functools.partial(_phonemes, voice=self._voices[voice])


def _scales(voice: PiperVoice, speed: float) -> Samples:
    settings = voice.config.get("inference", {})
    length = settings.get("length_scale", 1) / speed
    return np.array([settings.get("noise_scale", 0.667), length, settings.get("noise_w", 0.8)], np.float32)


def _phonemes(text: str, voice: PiperVoice) -> str:
    text = text if voice.phoneme_type == "text" else espeak.phonemes(text, voice.espeak_voice)
    return unicodedata.normalize("NFD", text)


def _phoneme_sentences(text: str, voice: PiperVoice) -> list[str]:
    sentences = re.split(r"(?<=[.!?])\s+", _phonemes(text, voice))
    if max(map(len, sentences)) > MAX_PHONEMES:
        raise TooLong
    return sentences


def _tokens(phonemes: str, voice: PiperVoice) -> list[tuple[str, int]]:
    """Start, then each phoneme with a pad on both sides, then end. Empty if there is nothing but punctuation.

    Each id comes with its phoneme, or with "".
    """
    table, renamed = voice.config["phoneme_id_map"], voice.config.get("phoneme_map", {})
    known = [each for phoneme in phonemes for each in renamed.get(phoneme, [phoneme]) if each in table]
    if not any(each.isalpha() for each in known):
        return []
    tokens = []
    for phoneme in ("^", *known):
        tokens += [(phoneme, each) for each in table[phoneme]] + [("", each) for each in table["_"]]
    return tokens + [("", each) for each in table["$"]]
