"""A tool: one entry of a LocalRouter config."""

from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from kitten_speech.core.options import Options
from kitten_speech.errors import LoadError, RequestError
from kitten_speech.models import catalog
from kitten_speech.models.family import ModelConfig


class Tool(BaseModel):
    """The keys that matter to the worker. The others are the daemon's, and pass through."""

    model_config = ConfigDict(extra="allow")

    weights: str = Field(min_length=1)
    qualification: str | None = None  # the path of its marker
    options: dict[str, Any] | None = None

    @cached_property
    def parsed_options(self) -> Options:
        try:
            return catalog.parse_options(self.options or {})
        except RequestError as error:  # an unknown model is the config's fault, not a client's
            raise LoadError(str(error)) from None

    def open(self) -> ModelConfig[Any]:
        return catalog.open_model(Path(self.weights), self.parsed_options)
