"""A voice's name with its model's in front, as in kokoro/af_heart. A voice's own name may have a slash too."""

import re

from kitten_speech.voices.library import SUFFIX


def with_model(voice: str, model: str) -> str:
    return f"{model}/{voice}"


def without_model(voice: str, model: str) -> str:
    """Take this model's name off a voice, or off each voice of a blend. The path of a voice file stays whole."""
    if not model or voice.endswith(SUFFIX):
        return voice
    return re.sub(rf"(?i)(^|\+ ?){re.escape(model)}/", r"\1", voice)
