"""Turns a clip into a voice's tensors as kittenml does, but on NumPy and the kernel."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Poll
from kitten_speech.models.kitten2.voice import campplus, mels, sincnet, tokenizer
from kitten_speech.models.kitten2.voice.mels import ENCODER_RATE, FLOW_RATE
from kitten_speech.models.kitten2.voice.network import Multiply, Network
from kitten_speech.models.kitten2.voice.resampling import sinc_resample, soxr_resample

SHORTEST_PROMPT_S, LONGEST_PROMPT_S = 6, 10  # a shorter clip is repeated, and a longer one is cut


class Encoders:
    """The encoders for one job. They hold no weights, and call `poll` before each matrix product."""

    def __init__(self, decoder_file: Path, speaker_file: Path, multiply: Multiply, poll: Poll) -> None:
        def poll_and_multiply(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            poll()
            return multiply(left, right)

        self.multiply = poll_and_multiply
        self.tokenizer = Network(decoder_file, "tokenizer.", self.multiply)
        self.campplus = Network(decoder_file, "speaker_encoder.", self.multiply)
        self.sincnet = Network(speaker_file, "", self.multiply)

    def encode(self, clip: Path, precomputed: Mapping[str, Any] | None = None) -> dict[str, np.ndarray]:
        """Return the tensors of a voice. A built-in one has the language model's part `precomputed`."""
        channels, rate = soundfile.read(clip, dtype="float32", always_2d=True)
        samples = channels.mean(axis=1)
        if precomputed is None:
            speaker = sincnet.speaker_embedding(self.sincnet, sinc_resample(samples, rate, ENCODER_RATE))
            tokens = tokenizer.tokens_of(self.unrounded_digits(soxr_resample(samples, rate, ENCODER_RATE)))
        else:
            speaker = np.asarray(precomputed["embedding"], np.float32)
            tokens = np.asarray(precomputed["reference_tokens"], np.int32)
        return {"speaker": speaker, "tokens": tokens} | self._flow_prompt(soxr_resample(samples, rate, FLOW_RATE))

    def unrounded_digits(self, samples: Samples) -> np.ndarray:
        """Run the tokenizer up to its rounding, on samples at the encoders' rate."""
        mel = mels.tokenizer_mel(samples, self.tokenizer["window"], self.tokenizer["_mel_filters"], self.multiply)
        return tokenizer.unrounded_digits(self.tokenizer, mel)

    def _flow_prompt(self, samples: Samples) -> dict[str, np.ndarray]:
        repeats = math.ceil(SHORTEST_PROMPT_S * FLOW_RATE / len(samples))
        samples = np.tile(samples, repeats)[: LONGEST_PROMPT_S * FLOW_RATE]
        mel = np.ascontiguousarray(mels.flow_mel(samples, self.multiply).T)
        slower = sinc_resample(samples, FLOW_RATE, ENCODER_RATE)
        return {
            "prompt_tokens": tokenizer.tokens_of(self.unrounded_digits(slower))[: len(mel) // 2],
            "prompt_mel": mel,
            "x_vector": campplus.x_vector(self.campplus, mels.kaldi_mel(slower, self.multiply)),
        }
