"""The Python API."""

import os
import threading
from pathlib import Path
from typing import Any

from kitten_speech.job import Job
from kitten_speech.local import LocalModel
from kitten_speech.pipeline import Speech, Utterance
from kitten_speech.request import Request

# A seed lives in torch's one generator, so two requests at once would change each other's audio.
_one_at_a_time = threading.Lock()


class Speaker:
    """A loaded model, by default Kitten TTS 2. Without `weights`, it is fetched into the cache folder on first use.

    `options` are the worker's, such as `threads`, `device` and `lm_decode`. Failures raise SpeechError.
    """

    def __init__(
        self, model: str | None = None, *, weights: str | os.PathLike[str] | None = None, **options: Any
    ) -> None:
        model = LocalModel(None if weights is None else Path(weights), options | {"model": model})
        with _one_at_a_time:
            self._engine = model.load()

    @property
    def voices(self) -> list[str]:
        return list(self._engine.capabilities.voices)

    def speak(
        self,
        text: str,
        *,
        voice: str | None = None,
        preset: str | None = None,
        seed: int | None = None,
        speed: float = 1,
    ) -> Speech:
        """Without a seed, a random one is drawn and reported in the result."""
        request = Request.parse({"input": text, "voice": voice, "preset": preset, "seed": seed, "speed": speed})
        with _one_at_a_time:
            return Utterance(self._engine, request, Job()).collect()
