"""What the text front end hands to an engine."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Passage:
    """The text of one chunk, which is one call of a model."""

    text: str  # with its emotions, and for a model that takes phonemes the words that have IPA, as typed pieces
    # Before it was normalized, with its places in the input. A line break stands where a block ends without a stop.
    written: str
    only_chunk: bool = False  # it is the whole request
    expressive: bool = False  # switches on the model's emotion control
    continues: bool = False  # the sentence of the passage before it. Only a model with `live_words` gets such
    language: str = field(default="en", compare=False)


@dataclass(frozen=True)
class Pause:
    seconds: float


@dataclass(frozen=True)
class VoiceChange:
    """Another voice speaks from here on."""

    voice: str  # as the text names it
