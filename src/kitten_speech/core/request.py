"""A request for speech. Its fields are declared here, and in its family's Sampling, and nowhere else."""

import secrets
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from kitten_speech.core.fields import range_text
from kitten_speech.core.languages import parse_language
from kitten_speech.errors import RequestError, explain, quoted

MAX_INPUT_CHARS = 4096
MAX_INSTRUCTIONS_CHARS = 500
MAX_SEED = 2**64 - 1
RANDOM_SEED_BITS = 53  # JavaScript would round a larger one, and so could not repeat it
MIN_SPEED, MAX_SPEED = 0.25, 4.0
MIN_LUFS, MAX_LUFS = -36, -14  # louder than that, a limiter would flatten speech


def checked_loudness(lufs: float | None) -> float | None:
    if lufs is not None and not MIN_LUFS <= lufs <= MAX_LUFS:
        raise RequestError(f"a loudness of {lufs:g} LUFS is not offered. Allowed: {MIN_LUFS} to {MAX_LUFS}.")
    return lufs


Loudness = Annotated[float | None, AfterValidator(checked_loudness)]


class Request(BaseModel):
    """The fields with a description are the choices that the CLI, MCP and manifests offer besides the text."""

    model_config = ConfigDict(strict=True, frozen=True)

    input: str
    voice: str = Field("", description="A voice's name. Default: the model's default voice.")
    language: str = Field(
        "", description="The text's language, such as de or pt-BR. It chooses a voice, and refuses one that is unfit."
    )
    preset: str = Field("", description="A named set of sampling settings, such as stable or expressive.")
    seed: int = Field(
        default_factory=lambda: secrets.randbits(RANDOM_SEED_BITS),
        ge=0,
        le=MAX_SEED,
        description="The same seed gives the same audio. Default: random.",
    )
    speed: float = Field(1.0, description="The speaking rate, from 0.25 to 4. Default: 1.")
    instructions: str = Field("", description="A description of the voice, or of how to speak. For breeze-tts-2.")
    loudness: Loudness = None  # to which each chunk is brought, once it is whole
    stream: bool = False
    word_timestamps: bool = False
    # On the wire these stand beside the other fields. `Capabilities.check` keeps those that the model takes.
    sampling: dict[Any, Any] = {}

    @field_validator("input", mode="wrap")
    @classmethod
    def _keep_its_type(cls, text: str, check: ValidatorFunctionWrapHandler) -> str:
        """Check the text and keep the same object. Pydantic's copy would not know its place in a file."""
        check(text)
        return text

    @field_validator("language")
    @classmethod
    def _as_a_tag(cls, written: str) -> str:
        if (tag := parse_language(written)) is None:
            raise ValueError(f"{quoted(written)} is not known. Use a tag such as de or pt-BR")
        return tag

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        """Read a flat mapping, in which None stands for a field that was left out."""
        given = {name: value for name, value in fields.items() if value is not None}
        if lang_code := given.pop("lang_code", None):  # Kokoro-FastAPI's name for it
            given["language"] = given.get("language") or lang_code
        own = {name: given.pop(name) for name in cls.model_fields if name in given and name != "sampling"}
        try:
            return cls.model_validate(own | {"sampling": given})
        except ValidationError as error:
            raise RequestError(explain(error)) from None

    def flat(self) -> dict[str, Any]:
        """Return the mapping that `parse` reads."""
        return self.model_dump(exclude={"sampling"}) | self.sampling


CHOICES = {name: field for name, field in Request.model_fields.items() if field.description}


class Sampling(BaseModel):
    """The base of a family's per-request settings. Each is a number with `ge`, `le` and a description, or None."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    @classmethod
    def select(cls, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of `fields` that are settings of this family, checked against their ranges."""
        try:
            return cls.model_validate(dict(fields)).model_dump(exclude_none=True)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            raise RequestError(f"{explain(error)}. Allowed for {name}: {range_text(cls.model_fields[name])}.") from None
