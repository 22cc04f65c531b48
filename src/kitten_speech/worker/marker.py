"""The qualification marker: what the gate has passed, and so what a worker may serve."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, StrictBool, ValidationError

from kitten_speech.errors import LoadError, explain
from kitten_speech.models.pins import Pins
from kitten_speech.options import Options

_REMEDY = "Run qualify.sh with this tool's settings."


class Scope(BaseModel):
    """Everything that a qualification holds for. A field added later needs a default that old markers meant."""

    model: str
    lm_decode: str
    lm_weights: str
    decoder: str
    audio_decode: str
    stream_policy: str
    graph_backend: str | None = None
    graph_tokens: int | None = None
    device: str
    pins_sha256: str

    @classmethod
    def of(cls, options: Options, device: str, pins: Pins) -> Self:
        unused = {"graph_backend", "graph_tokens"} if options.lm_decode != "graphs" else set()
        chosen = options.model_dump(include=set(cls.model_fields) - unused)
        return cls.model_validate(chosen | {"device": device, "pins_sha256": pins.sha256})


class Marker(BaseModel):
    model_config = ConfigDict(extra="allow")  # the evidence, which is for people

    format: Literal[1]
    qualified: StrictBool
    scope: Scope

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            marker = cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise LoadError(f"cannot read the qualification marker {path}: {error.strerror}. {_REMEDY}") from None
        except ValidationError as error:
            raise LoadError(f"{path} is not a qualification marker of format 1 ({explain(error)}). {_REMEDY}") from None
        if not marker.qualified:
            raise LoadError(f"the marker {path} says that the tool is not qualified. {_REMEDY}")
        return marker

    def admit(self, wanted: Scope) -> None:
        made_for = dict(self.scope)
        differences = [f"{key} {made_for[key]}, not {value}" for key, value in wanted if made_for[key] != value]
        if (wanted.lm_weights, wanted.decoder) != ("packed", "default") and differences:
            raise LoadError("only the default lm_weights and decoder can be qualified. Use them, or name no marker.")
        if differences:
            raise LoadError(f"the qualification marker was made for {'; '.join(differences)}. {_REMEDY}")
