"""Speaks with Kokoro."""

import numpy as np

from kitten_speech.audio.join import NO_SAMPLES
from kitten_speech.audio.wav import Samples
from kitten_speech.engines.family import Model
from kitten_speech.engines.phoneme import espeak
from kitten_speech.engines.phoneme.engine import PhonemeEngine, TooLong
from kitten_speech.engines.phoneme.network import Network, RequestState
from kitten_speech.options import Options
from kitten_speech.request import Request

MAX_TOKENS = 509  # a voice holds one style for each length below 510
STYLE_SIZE = 256
ACCENTS = {"a": "en-us", "b": "en-gb"}  # by a voice's first letter
UNTRAINED = str.maketrans({"r": "ɹ", "x": "k", "ɬ": "l", "ʲ": "j"})  # sounds that its English never had


class KokoroEngine(PhonemeEngine):
    def __init__(self, model: Model[Options], vocabulary: dict[str, int]) -> None:
        super().__init__(model)
        self._vocabulary = vocabulary
        self._network = Network(self.folder / "onnx/model.onnx", model.options.threads)

    def load_voice(self, name: str) -> None:
        espeak.backend(ACCENTS[name[0]])

    def synthesize(self, text: str, request: Request, state: RequestState) -> Samples:
        phonemes = espeak.phonemes(text, ACCENTS[request.voice[0]]).translate(UNTRAINED)
        ids = [self._vocabulary[each] for each in phonemes if each in self._vocabulary]
        if len(ids) > MAX_TOKENS:
            raise TooLong
        if not ids:
            return NO_SAMPLES
        styles = np.fromfile(self.folder / f"voices/{request.voice}.bin", "<f4").reshape(-1, 1, STYLE_SIZE)
        feeds = {
            "input_ids": np.array([[0, *ids, 0]]),
            "style": styles[len(ids)],
            "speed": np.array([request.speed], np.float32),
        }
        return self._network(feeds, state).ravel()
