"""What the pipeline needs from an engine."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from kitten_speech.audio.wav import Samples
from kitten_speech.job import Job
from kitten_speech.request import Capabilities, Request


@dataclass(frozen=True)
class Chunk:
    text: str
    samples: Samples  # empty when the model said nothing
    tokens: list[int]
    cut: bool = False  # stopped by its token budget


class Engine(Protocol):
    """Requests arrive already checked against `capabilities`."""

    capabilities: Capabilities

    def split(self, request: Request, job: Job) -> list[str]: ...

    def speak(self, request: Request, chunks: Sequence[str], job: Job) -> Iterator[Chunk]: ...

    def join(self, waves: Iterable[Samples]) -> Iterator[Samples]:
        """One piece per wave that is not empty, each with its pause before it."""

    def gpu_bytes(self) -> int: ...
