"""Kokoro-82M, with its English voices."""

import json
from pathlib import Path

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.engines.phoneme import espeak
from kitten_speech.engines.phoneme.engine import Driver, TooLong
from kitten_speech.engines.phoneme.session import Run, Session
from kitten_speech.models.catalog import MODELS, small
from kitten_speech.options import Options
from kitten_speech.request import Request

MAX_TOKENS = 509  # a voice holds one style for each length below 510
ACCENTS = {"a": "en-us", "b": "en-gb"}  # by a voice's first letter
UNTRAINED = str.maketrans({"r": "ɹ", "x": "k", "ɬ": "l", "ʲ": "j"})  # sounds that its English never had


class Kokoro(Driver):
    def __init__(self, folder: Path, options: Options) -> None:
        super().__init__(folder, options)
        self._vocabulary = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
        names = sorted(path.stem for path in folder.glob("voices/[ab][fm]_*.bin"))
        if not names:
            raise ValueError("voices/ has no English voice")
        default = MODELS["kokoro"].published.default_voice
        self.capabilities = small(dict.fromkeys(names, "en"), default if default in names else names[0])
        self._session: Session | None = None

    def load(self, voice: str) -> None:
        self._session = self._session or Session(self.folder / "onnx/model.onnx", self.options.threads)
        espeak.backend(ACCENTS[voice[0]])

    def synthesize(self, text: str, request: Request, run: Run) -> Samples:
        assert self._session is not None
        phonemes = espeak.phonemes(text, ACCENTS[request.voice[0]]).translate(UNTRAINED)
        ids = [self._vocabulary[each] for each in phonemes if each in self._vocabulary]
        if len(ids) > MAX_TOKENS:
            raise TooLong
        if not ids:
            return np.zeros(0, np.float32)
        style = np.fromfile(self.folder / f"voices/{request.voice}.bin", "<f4").reshape(-1, 1, 256)[len(ids)]
        feeds = {"input_ids": np.array([[0, *ids, 0]]), "style": style, "speed": np.array([request.speed], np.float32)}
        return self._session(feeds, run).ravel()
