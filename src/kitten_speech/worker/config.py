"""A tool's entry in a LocalRouter config, and the model that it names."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat

from kitten_speech.errors import LoadError, RequestError
from kitten_speech.models import catalog
from kitten_speech.models.family import ModelConfig
from kitten_speech.worker.client import COMMAND


class ToolEntry(BaseModel):
    """The keys that the worker reads. The others pass through."""

    model_config = ConfigDict(extra="allow")

    weights: str = Field(min_length=1)
    qualification: str | None = None  # the path of its marker
    options: dict[str, Any] | None = None


class DaemonEntry(ToolEntry):
    """Adds the keys by which a daemon, or our server, runs the worker."""

    id: str = Field(pattern=r"^[\w.-]+$")
    name: str = ""
    cmd: list[str] = Field(default=list(COMMAND), min_length=1)
    capabilities: list[str] = Field(default=["text_to_speech"])
    idle_ttl_s: NonNegativeFloat = 600
    keep_loaded: bool = False
    load_timeout_s: PositiveFloat = 600
    generate_timeout_s: PositiveFloat = 600


def model_of(entry: ToolEntry) -> ModelConfig[Any]:
    """Return the model that an entry names. Its folder is not read."""
    try:
        options = catalog.parse_options(entry.options or {})
    except RequestError as error:  # an unknown model is the config's fault, not a client's
        raise LoadError(str(error)) from None
    family, _ = catalog.find(options.model)
    return ModelConfig(family, options, Path(entry.weights))
