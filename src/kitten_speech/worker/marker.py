"""The qualification marker: what the gate has passed, and so what a worker may serve."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, StrictBool, ValidationError

from kitten_speech.errors import LoadError, explain
from kitten_speech.models.pins import Pins
from kitten_speech.options import Options

_REMEDY = "Run qualify.sh with this tool's settings."


class Scope(BaseModel):
    """Everything that a qualification holds for: these three, and the family's `marker_scope`.

    A key that a marker lacks counts as None, so a key added later must be None for what older markers meant.
    """

    model_config = ConfigDict(extra="allow")

    model: str
    device: str
    pins_sha256: str

    @classmethod
    def of(cls, options: Options, device: str, pins: Pins) -> Self:
        return cls(model=options.model, device=device, pins_sha256=pins.sha256, **options.marker_scope())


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

    def admit(self, options: Options, device: str, pins: Pins) -> None:
        """Raise LoadError unless this marker was made for these settings."""
        made_for: dict[str, Any] = self.scope.model_dump()
        differences = [
            f"{key} {made_for.get(key)}, not {value}"
            for key, value in Scope.of(options, device, pins).model_dump().items()
            if made_for.get(key) != value
        ]
        if differences and options.extras:
            optional = " or ".join(sorted(options.extras))
            raise LoadError(f"only the default weights can be qualified, not {optional}. Use them, or name no marker.")
        if differences and options.device == "auto" and self.scope.device != device:
            raise LoadError(
                f"the qualification marker was made for {'; '.join(differences)}. Device auto means {device} here. "
                f"Set the option device to {self.scope.device}, or run qualify.sh with --device {device}."
            )
        if differences:
            raise LoadError(f"the qualification marker was made for {'; '.join(differences)}. {_REMEDY}")
