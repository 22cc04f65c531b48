"""The Python API."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kitten_speech.audio.wav import Samples
from kitten_speech.job import Job
from kitten_speech.local import LocalModel
from kitten_speech.models import saved
from kitten_speech.pipeline import Speech, Utterance
from kitten_speech.request import Request


class Speaker:
    """A loaded model, by default Kitten TTS 2. Without `weights`, it is fetched into the cache folder on first use.

    `options` are the worker's, such as `threads`, `device` and `lm_decode`. Failures raise SpeechError.
    """

    def __init__(
        self, model: str | None = None, *, weights: str | os.PathLike[str] | None = None, **options: Any
    ) -> None:
        self._engine = LocalModel(None if weights is None else Path(weights), options | {"model": model}).load()

    @property
    def voices(self) -> list[str]:
        offered = self._engine.capabilities
        return [*offered.voices, *(saved.saved() if offered.cloning else ())]

    @property
    def sample_rate(self) -> int:
        return self._engine.capabilities.sample_rate

    def speak(
        self,
        text: str | Iterable[str],
        *,
        voice: str | None = None,
        preset: str | None = None,
        seed: int | None = None,
        speed: float = 1,
    ) -> Speech:
        """The whole audio. Without a seed, a random one is drawn and reported in the result."""
        return self._utterance(text, voice=voice, preset=preset, seed=seed, speed=speed).collect()

    def stream(
        self,
        text: str | Iterable[str],
        *,
        voice: str | None = None,
        preset: str | None = None,
        seed: int | None = None,
        speed: float = 1,
    ) -> Iterator[Samples]:
        """The audio in pieces, as it is made. Text from an iterator is spoken as each sentence ends."""
        return iter(self._utterance(text, voice=voice, preset=preset, seed=seed, speed=speed, stream=True))

    def _utterance(self, text: str | Iterable[str], **fields: Any) -> Utterance:
        live = text if isinstance(text, Iterable) and not isinstance(text, str | bytes) else None
        request = Request.parse(fields | {"input": text if live is None else ""})
        cloned = saved.cloned_voice(request.voice, self._engine.capabilities, files=True)
        return Utterance(self._engine, request, Job(), cloned, live)
