"""Piper's part of the qualification gate."""

import numpy as np

from kitten_speech.models.piper.decoder import HifiGanDecoder
from kitten_speech.models.piper.engine import MAX_PHONEMES
from kitten_speech.verify.phoneme.gate import PhonemeGate


class PiperGate(PhonemeGate):
    decoder_type = HifiGanDecoder

    def lengthen(self, feeds: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        start, pad, *ids, end = feeds["input"][0]
        longest = [start, pad, *np.resize(ids, 2 * MAX_PHONEMES), end]  # each phoneme has its pad
        return feeds | {"input": np.array([longest]), "input_lengths": np.array([len(longest)])}
