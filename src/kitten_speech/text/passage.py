"""What the text front end hands to an engine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Passage:
    """The text of one call of a model."""

    text: str
    written: str  # before it was normalized: for subtitles
    alone: bool = False  # the whole request
    expressive: bool = False  # switches on the model's emotion control


@dataclass(frozen=True)
class Pause:
    seconds: float
