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
    markup: bool = False  # [emotion], <event> and (((emphasis)))

    def check(self, request: Request, *, cloned: bool = False, live: bool = False) -> Request:
        """The request with its defaults filled in and its names spelled as the model spells them."""
        if not live and not request.input.strip():
            raise RequestError("input is empty. It needs at least one letter or digit.")
        if cloned and not self.cloning:
            raise RequestError("this model cannot speak in a cloned voice. Use kitten-tts-2.")
        if not self.speed[0] <= request.speed <= self.speed[1]:
            raise RequestError(f"speed {request.speed:g} is not offered. Allowed: {self.speed_text}.")
        if request.instructions:
            raise RequestError("instructions are not supported. Allowed: input, voice, preset, seed and speed.")
        if request.stream and not self.stream:
            raise RequestError("this tool does not offer a stream. Send the request without stream.")
        voice = choose("voice", request.voice, self.voices) if request.voice and not cloned else self.default_voice
        preset = choose("preset", request.preset, self.presets) if request.preset else self.default_preset
        return request.model_copy(update={"voice": voice, "preset": preset})

    @property
    def speed_text(self) -> str:
        low, high = self.speed
        return f"{low:g} only" if low == high else f"{low:g} to {high:g}"

    def check_length(self, request: Request) -> None:
        """For a worker or a server, which others wait for. The CLI and the API take any length."""
        if not 0 < len(request.input) <= self.max_input_chars:
            what = f"too long ({len(request.input)} characters)" if request.input else "empty"
            raise RequestError(f"input is {what}. Allowed: 1 to {self.max_input_chars} characters.")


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
