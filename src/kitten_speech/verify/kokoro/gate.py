"""Kokoro's part of the qualification gate."""

import numpy as np

from kitten_speech.models.kokoro.engine import MAX_TOKENS
from kitten_speech.models.phoneme.styletts import StyleTtsDecoder
from kitten_speech.verify.phoneme.gate import PhonemeGate


class KokoroGate(PhonemeGate):
    decoder_type = StyleTtsDecoder

    def lengthen(self, feeds: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        start, *ids, end = feeds["input_ids"][0]
        return feeds | {"input_ids": np.array([[start, *np.resize(ids, MAX_TOKENS), end]])}
