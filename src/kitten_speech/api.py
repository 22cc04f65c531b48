"""The Python API."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kitten_speech.audio.wav import Samples
from kitten_speech.engines import catalog
from kitten_speech.job import Job
from kitten_speech.local import LocalModel
from kitten_speech.models import saved
from kitten_speech.pipeline import Speech, Utterance
from kitten_speech.request import Request


class Speaker:
    """A loaded model, by default Kitten TTS 2. Without `weights`, it is fetched into the cache folder on first use.

    `options` are the worker's, such as `threads`, `device` and `lm_decode`. Failures raise SpeechError.
    Threads may share a Speaker: each request gets the audio that it would get alone.
    """

    def __init__(
        self, model: str | None = None, *, weights: str | os.PathLike[str] | None = None, **options: Any
    ) -> None:
        given = {key: value for key, value in (options | {"model": model}).items() if value is not None}
        catalog.refuse_unknown_options(given)
        self._loaded = LocalModel(None if weights is None else Path(weights), given).load()

    @property
    def voices(self) -> list[str]:
        return saved.all_voices(self._loaded.capabilities)

    @property
    def sample_rate(self) -> int:
        return self._loaded.capabilities.sample_rate

    def speak(
        self,
        text: str | Iterable[str],
        *,
        voice: str | None = None,
        preset: str | None = None,
        seed: int | None = None,
        speed: float = 1,
        **sampling: float | None,
    ) -> Speech:
        """Return the whole audio. Without a seed, a random one is drawn and reported in the result.

        `sampling` overrides the preset, for a model that samples: `speak("Hello.", temperature=0.6, top_k=30)`.
        """
        return self._utterance(text, sampling, voice=voice, preset=preset, seed=seed, speed=speed).collect()

    def stream(
        self,
        text: str | Iterable[str],
        *,
        voice: str | None = None,
        preset: str | None = None,
        seed: int | None = None,
        speed: float = 1,
        **sampling: float | None,
    ) -> Iterator[Samples]:
        """Yield the audio in pieces, as it is made. Text from an iterator is spoken as each sentence ends."""
        return iter(self._utterance(text, sampling, voice=voice, preset=preset, seed=seed, speed=speed, stream=True))

    def _utterance(self, text: str | Iterable[str], sampling: dict[str, float | None], **fields: Any) -> Utterance:
        if unknown := sampling.keys() - catalog.sampling_fields().keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        is_live = isinstance(text, Iterable) and not isinstance(text, str | bytes)
        request = Request.parse({"input": "" if is_live else text, **fields, **sampling})
        offered = self._loaded.capabilities
        offered.refuse_unknown_settings(request)
        cloned = saved.cloned_voice(request.voice, offered, files=True)
        return Utterance(self._loaded, request, Job(), cloned, text if is_live else None)
