"""Kitten TTS 2 on your own machine. The names in `__all__` are the public API; everything else may change."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kitten_speech.api import Speaker
    from kitten_speech.errors import SpeechError
    from kitten_speech.pipeline import Speech

__all__ = ["Speaker", "Speech", "SpeechError"]
_MODULES = {"Speaker": "api", "Speech": "pipeline", "SpeechError": "errors"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
