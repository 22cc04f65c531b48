"""What the server offers: LocalRouter config entries, read from a file or made from the command line."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, ValidationError

from kitten_speech.engines.load import open_model
from kitten_speech.errors import LoadError, SpeechError, explain
from kitten_speech.job import Watcher
from kitten_speech.local import LocalModel
from kitten_speech.models import catalog
from kitten_speech.models.pins import kitten2_pins
from kitten_speech.options import Options
from kitten_speech.request import Capabilities
from kitten_speech.text.decode import read_text
from kitten_speech.worker.client import COMMAND
from kitten_speech.worker.marker import Marker, Scope

OPENAI_MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts")
# For each of OpenAI's voices, a Kitten and a Kokoro one. A model with neither answers in its default voice.
OPENAI_VOICES = {
    "alloy": ("Bella", "af_alloy"),
    "ash": ("Jasper", "am_adam"),
    "ballad": ("Hugo", "bm_george"),
    "cedar": ("Leo", "am_michael"),
    "coral": ("Rosie", "af_heart"),
    "echo": ("Bruno", "am_echo"),
    "fable": ("Jasper", "bm_fable"),
    "marin": ("Luna", "af_sarah"),
    "nova": ("Kiki", "af_nova"),
    "onyx": ("Bruno", "am_onyx"),
    "sage": ("Luna", "af_river"),
    "shimmer": ("Rosie", "af_bella"),
    "verse": ("Hugo", "am_puck"),
}


class Tool(BaseModel):
    model_config = ConfigDict(extra="allow")  # the worker gets the whole entry

    id: str = Field(pattern=r"^[\w.-]+$")
    name: str = ""
    cmd: list[str] = Field(default=list(COMMAND), min_length=1)
    weights: str = Field(min_length=1)
    qualification: str | None = None
    capabilities: list[str] = ["text_to_speech"]
    idle_ttl_s: NonNegativeFloat = 600
    keep_loaded: bool = False
    load_timeout_s: PositiveFloat = 600
    generate_timeout_s: PositiveFloat = 600
    options: dict[str, Any] = {}

    @cached_property
    def offered(self) -> Capabilities:
        """With the weights missing, what they would offer: the worker then gives the reason."""
        options = Options.parse(self.options)
        try:
            offered = open_model(Path(self.weights), options).capabilities
        except LoadError:
            offered = options.narrow(catalog.find(options.model).published)
        return replace(offered, cloning=offered.cloning and "voice_clone" in self.capabilities)

    def unqualified(self) -> str | None:
        """The reason. Read each time, so that a new marker counts without a restart."""
        try:
            if self.qualification:
                marker, options = Marker.read(Path(self.qualification)), Options.parse(self.options)
                device = marker.scope.device if options.device == "auto" else options.device  # the worker will know
                marker.admit(Scope.of(options, device, kitten2_pins(options.pins)))
        except LoadError as error:
            return f"{self.id} is not qualified: {error}"
        return None


def local_tools(weights: Path | None, options: Mapping[str, Any], watcher: Watcher) -> list[Tool]:
    """The chosen model first, then the other small ones that are on disk beside it."""
    chosen = LocalModel(weights, options, watcher)
    chosen.complete()
    chosen.capabilities()  # refuses a folder that will not load
    shared = {key: options.get(key) for key in ("threads", "text", "normalize")}
    shared["device"] = "cpu" if options.get("device") == "cpu" else None
    others = [each for each in catalog.MODELS.values() if each is not chosen.entry and each.on_disk(chosen.root)]
    models = [chosen, *(LocalModel(weights, shared | {"model": each.name}) for each in others)]
    both = ["text_to_speech", "voice_clone"]
    return [
        Tool(id=m.entry.name, weights=str(m.root.absolute()), options=m.options(), capabilities=both) for m in models
    ]


def configured_tools(path: Path) -> list[Tool]:
    """The default first. Tools of other kinds are left to LocalRouter."""
    try:
        config = json.loads(read_text(path))
        tools = [Tool.model_validate(entry) for entry in config["tools"] if entry.get("kind", "speech") == "speech"]
        default = config.get("defaults", {}).get("text_to_speech")
    except ValidationError as error:
        raise LoadError(f"{path} has a bad tool: {explain(error)}") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise LoadError(f'{path} is not a LocalRouter config, {{"tools": [...]}}: {error}') from None
    ids = [tool.id for tool in tools]
    if not ids or len(set(ids)) < len(ids) or default not in (None, *ids):
        raise LoadError(f"{path} needs speech tools with distinct ids, and a default that is one of them.")
    for tool in tools:
        try:
            _ = tool.offered
        except SpeechError as error:
            raise LoadError(f"{path}, tool {tool.id}: {error}") from None
    return sorted(tools, key=lambda tool: tool.id != default)
