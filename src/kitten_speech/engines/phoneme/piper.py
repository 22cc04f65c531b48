"""Piper: each voice is NAME.onnx with NAME.onnx.json beside it."""

import functools
import json
import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from kitten_speech.audio.wav import Samples
from kitten_speech.engines.phoneme import espeak
from kitten_speech.engines.phoneme.engine import Driver, TooLong
from kitten_speech.engines.phoneme.session import Run, Session
from kitten_speech.models.catalog import MODELS, SAMPLE_RATE, small
from kitten_speech.options import Options
from kitten_speech.request import Request

MAX_PHONEMES = 400  # the graph has no limit, but it was trained on single sentences
LOADED_VOICES = 4


class Piper(Driver):
    pause_s = 0.2

    def __init__(self, folder: Path, options: Options) -> None:
        super().__init__(folder, options)
        self._voices: dict[str, tuple[Path, dict[str, Any], int]] = {}
        for path in sorted(folder.rglob("*.onnx.json")):
            network, config = path.with_suffix(""), json.loads(path.read_bytes())
            if missing := {"audio", "espeak", "phoneme_id_map"} - set(config):
                raise ValueError(f"{path.name} lacks {', '.join(sorted(missing))}")
            if network.is_file():
                self._voices[network.stem] = (network, config, 0)
                for speaker, number in config.get("speaker_id_map", {}).items():
                    self._voices[f"{network.stem}:{speaker}"] = (network, config, number)
        if not self._voices:
            raise ValueError("a voice is NAME.onnx and NAME.onnx.json")
        languages = {name: config["espeak"]["voice"].split("-")[0] for name, (_, config, _) in self._voices.items()}
        default = MODELS["piper"].published.default_voice
        self.capabilities = small(languages, default if default in languages else next(iter(languages)))
        self._session = functools.lru_cache(LOADED_VOICES)(lambda path: Session(path, options.threads))

    def load(self, voice: str) -> None:
        network, config, _ = self._voices[voice]
        self._session(network)
        espeak.backend(config["espeak"]["voice"])

    def synthesize(self, text: str, request: Request, run: Run) -> Samples:
        network, config, speaker = self._voices[request.voice]
        spelled = text if config.get("phoneme_type") == "text" else espeak.phonemes(text, config["espeak"]["voice"])
        sentences = re.split(r"(?<=[.!?])\s+", unicodedata.normalize("NFD", spelled))
        if max(map(len, sentences)) > MAX_PHONEMES:
            raise TooLong
        session, rate, settings = self._session(network), config["audio"]["sample_rate"], config.get("inference", {})
        length = settings.get("length_scale", 1) / request.speed
        scales = np.array([settings.get("noise_scale", 0.667), length, settings.get("noise_w", 0.8)], np.float32)
        feeds = {"scales": scales} | ({"sid": np.array([speaker])} if "sid" in session.inputs else {})
        waves = [np.zeros(0, np.float32)]
        for ids in filter(None, (_ids(sentence, config) for sentence in sentences)):
            wave = session(feeds | {"input": np.array([ids]), "input_lengths": np.array([len(ids)])}, run).ravel()
            waves.append(np.pad(wave, (int(self.pause_s * rate) if len(waves) > 1 else 0, 0)))
        return np.asarray(soxr.resample(np.concatenate(waves), rate, SAMPLE_RATE))


def _ids(phonemes: str, config: dict[str, Any]) -> list[int]:
    """Start, then each phoneme with a pad on both sides, then end."""
    table, renamed = config["phoneme_id_map"], config.get("phoneme_map", {})
    known = [each for phoneme in phonemes for each in renamed.get(phoneme, [phoneme]) if each in table]
    if not any(each.isalpha() for each in known):
        return []
    return [*(number for each in ("^", *known) for number in table[each] + table["_"]), *table["$"]]
