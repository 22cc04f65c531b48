"""Finds the Piper voices in a folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class PiperVoice:
    network: Path
    config: dict[str, Any]
    speaker: int = 0  # in a network that has several

    @property
    def espeak_voice(self) -> str:
        return str(self.config["espeak"]["voice"])


def find_voices(folder: Path) -> dict[str, PiperVoice]:
    """By name. One speaker of many is NAME:SPEAKER."""
    voices = {}
    for path in sorted(folder.rglob("*.onnx.json")):
        network, config = path.with_suffix(""), json.loads(path.read_bytes())
        if missing := {"audio", "espeak", "phoneme_id_map"} - set(config):
            raise ValueError(f"{path.name} lacks {', '.join(sorted(missing))}")
        if network.is_file():
            voices[network.stem] = PiperVoice(network, config)
            for speaker, number in config.get("speaker_id_map", {}).items():
                voices[f"{network.stem}:{speaker}"] = PiperVoice(network, config, number)
    if not voices:
        raise ValueError("a voice is NAME.onnx and NAME.onnx.json")
    return voices
