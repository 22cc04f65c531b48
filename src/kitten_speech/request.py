"""A request for speech, what a model can do, and the one place where the first is checked against the second."""

import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kitten_speech.errors import RequestError, explain, quoted, suggestion

MAX_INPUT_CHARS = 4096
MAX_SEED = 2**64 - 1


class Request(BaseModel):
    """An empty voice or preset means the default. Unknown keys are ignored, since newer daemons add some."""

    model_config = ConfigDict(strict=True, frozen=True)

    input: str
    voice: str = ""
    preset: str = ""
    seed: Annotated[int, Field(ge=0, le=MAX_SEED, default_factory=lambda: secrets.randbits(64))]
    speed: float = 1.0
    instructions: str = ""
    stream: bool = False

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        """None stands for a field that was left out."""
        try:
            return cls.model_validate({key: value for key, value in fields.items() if value is not None})
        except ValidationError as error:
            raise RequestError(explain(error)) from None


@dataclass(frozen=True)
class Capabilities:
    voices: Mapping[str, str]  # name -> language code
    default_voice: str
    sample_rate: int
    presets: tuple[str, ...] = ()
    default_preset: str = ""
    speed: tuple[float, float] = (1.0, 1.0)
    max_input_chars: int = MAX_INPUT_CHARS
    stream: bool = False
    cloning: bool = False

    def check(self, request: Request) -> Request:
        """The request with its defaults filled in and its names spelled as the model spells them."""
        self._check_input(request.input)
        if not self.speed[0] <= request.speed <= self.speed[1]:
            raise RequestError(f"speed {request.speed:g} is not offered. Allowed: {self.speed_text}.")
        if request.instructions:
            raise RequestError("instructions are not supported. Allowed: input, voice, preset, seed and speed.")
        if request.stream and not self.stream:
            raise RequestError("this tool does not offer a stream. Send the request without stream.")
        voice = choose("voice", request.voice, self.voices) if request.voice else self.default_voice
        preset = choose("preset", request.preset, self.presets) if request.preset else self.default_preset
        return request.model_copy(update={"voice": voice, "preset": preset})

    @property
    def speed_text(self) -> str:
        low, high = self.speed
        return f"{low:g} only" if low == high else f"{low:g} to {high:g}"

    def _check_input(self, text: str) -> None:
        allowed = f"Allowed: 1 to {self.max_input_chars} characters."
        if len(text) > self.max_input_chars:
            raise RequestError(f"input is too long ({len(text)} characters). {allowed}")
        if not text.strip():
            raise RequestError(f"input is empty. {allowed}")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise RequestError(f"input is not valid Unicode at character {error.start + 1}. Send UTF-8.") from None


def choose(kind: str, name: str, known: Collection[str]) -> str:
    """The member of `known` that `name` means, in any letter case."""
    if name in known:
        return name
    for each in known:
        if each.casefold() == name.casefold():
            return each
    raise RequestError(
        f"unknown {kind} {quoted(name)}.{suggestion(name, known)} Allowed: {', '.join(known) or 'none'}."
    )
