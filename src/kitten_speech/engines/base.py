"""What the pipeline needs from an engine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from kitten_speech.audio.join import Seams
from kitten_speech.audio.wav import Samples
from kitten_speech.job import Job
from kitten_speech.models.voice import Voice
from kitten_speech.options import Options
from kitten_speech.request import Capabilities, Request
from kitten_speech.text.passage import Passage


@dataclass(frozen=True)
class Chunk:
    """A passage's audio, or the next part of it."""

    passage: Passage
    samples: Samples  # empty when the model said nothing
    tokens: Sequence[int] = ()
    cut: bool = False  # stopped by its token budget
    final: bool = True  # False: more of this passage follows, and only the last part has the tokens


Speak = Callable[[Passage], Iterator[Chunk]]


class Engine(Protocol):
    """Requests arrive already checked against `capabilities`."""

    capabilities: Capabilities
    options: Options
    seams: Seams

    def split(self, text: str, language: str, job: Job) -> list[str]:
        """The chunks of the option text=reference."""

    def begin(self, request: Request, cloned: Voice | None, job: Job) -> Speak:
        """One seeding serves all the passages of a request."""

    def clone(self, clip: Path, transcript: str, job: Job) -> Voice: ...

    def gpu_bytes(self) -> int: ...
