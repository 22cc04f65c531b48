"""What the server offers: LocalRouter config entries, read from a file or made from the command line."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PrivateAttr, ValidationError

from kitten_speech.core.job import Watcher
from kitten_speech.errors import LoadError, SpeechError, explain
from kitten_speech.models import catalog
from kitten_speech.models.family import ModelConfig
from kitten_speech.models.fetching import fetch_if_missing
from kitten_speech.models.resolve import configure, fetch_or_fall_back, resolve
from kitten_speech.system.gpu import choose_device, has_gpu
from kitten_speech.text.decode import SAVE_AS_UTF8, read_text
from kitten_speech.worker.client import COMMAND
from kitten_speech.worker.marker import require_marker
from kitten_speech.worker.tool import Tool

# The flags of the chosen model that hold for the others too.
SHARED_OPTIONS = ("threads", "text", "normalize", "lexicon", "concurrency")


class ServedTool(Tool):
    """A tool with the keys that its daemon reads, which here is the server."""

    id: str = Field(pattern=r"^[\w.-]+$")
    name: str = ""
    cmd: list[str] = Field(default=list(COMMAND), min_length=1)
    capabilities: list[str] = Field(default=["text_to_speech"])
    idle_ttl_s: NonNegativeFloat = 600
    keep_loaded: bool = False
    load_timeout_s: PositiveFloat = 600
    generate_timeout_s: PositiveFloat = 600
    _fallbacks: list[ModelConfig[Any]] = PrivateAttr(default=[])  # private, since a config's tool never steps down

    @classmethod
    def of(cls, model: ModelConfig[Any], watcher: Watcher) -> Self:
        fastest, *slower = resolve(model, watcher)
        tool = cls(
            id=model.info.name,
            weights=str(model.root.absolute()),
            options=fastest.given_options(),
            capabilities=["text_to_speech", "voice_clone"],
        )
        tool._fallbacks = slower
        return tool

    def candidates(self) -> list[ModelConfig[Any]]:
        """List its model, and then the slower ways to run it that are tried if that does not load."""
        return [self.model, *self._fallbacks]

    def entry_for(self, candidate: ModelConfig[Any]) -> dict[str, Any]:
        """Return the config entry with which a worker loads one of the candidates."""
        return self.model_dump() | ({} if candidate is self.model else {"options": candidate.given_options()})

    @cached_property
    def model(self) -> ModelConfig[Any]:
        """With the weights missing, it offers what they would: the worker then gives the reason."""
        model = ModelConfig(catalog.find(self.parsed_options.model)[0], self.parsed_options, Path(self.weights))
        try:
            capabilities = model.capabilities
        except LoadError:
            capabilities = model.options.narrow(model.info.published)
        cloning = capabilities.cloning and "voice_clone" in self.capabilities
        return model.offering(replace(capabilities, cloning=cloning))

    def why_unqualified(self) -> str | None:
        """The marker is read each time, so that a new one counts without a restart."""
        if not self.qualification:
            return None
        options = self.parsed_options
        try:
            require_marker(Path(self.qualification), Path(self.weights), options, choose_device(options, has_gpu))
        except LoadError as error:
            return f"{self.id} is not qualified: {error}"
        return None


def local_tools(weights: Path | None, options: Mapping[str, Any], watcher: Watcher) -> list[ServedTool]:
    """The chosen model first, then the others that are on disk beside it."""
    usual_policy = "off" if options.get("text") == "reference" else "sentence"
    chosen = configure(weights, {"stream_policy": usual_policy, **options})
    if options.get("model") is None:
        chosen = fetch_or_fall_back(chosen, watcher)
    fetch_if_missing(chosen, watcher)
    chosen.checked()  # refuses a folder that will not load
    shared = {key: options.get(key) for key in SHARED_OPTIONS}
    shared["stream_policy"] = "off" if options.get("stream_policy") == "off" else usual_policy
    if options.get("device") == "cpu":
        shared["device"] = "cpu"
    models = [chosen]
    for entry in catalog.entries():
        if entry is not chosen.info and entry.on_disk(chosen.root):
            models.append(configure(weights, shared | {"model": entry.name}))
    return [ServedTool.of(model, watcher) for model in models]


def configured_tools(path: Path, concurrency: int | None) -> list[ServedTool]:
    """The default first. Tools of other kinds are left to LocalRouter. `concurrency` overrides the tools' own."""
    try:
        config = json.loads(read_text(path, remedy=SAVE_AS_UTF8))
        entries = [entry for entry in config["tools"] if entry.get("kind", "speech") == "speech"]
        tools = [ServedTool.model_validate(entry) for entry in entries]
        default = config.get("defaults", {}).get("text_to_speech")
    except ValidationError as error:
        raise LoadError(f"{path} has a bad tool: {explain(error)}") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise LoadError(f'{path} is not a LocalRouter config, {{"tools": [...]}}: {error}') from None
    ids = [tool.id for tool in tools]
    if not ids or len(set(ids)) < len(ids) or default not in (None, *ids):
        raise LoadError(f"{path} needs speech tools with distinct ids, and a default that is one of them.")
    for tool in tools:
        if concurrency is not None:
            tool.options = {**(tool.options or {}), "concurrency": concurrency}
        try:
            _ = tool.model
        except SpeechError as error:
            raise LoadError(f"{path}, tool {tool.id}: {error}") from None
    if any(tool.qualification for tool in tools):
        has_gpu()  # a marker names its GPU. Finding it takes seconds, for which no request should wait
    return sorted(tools, key=lambda tool: tool.id != default)
