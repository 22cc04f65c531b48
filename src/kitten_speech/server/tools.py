"""What the server offers: LocalRouter config entries, read from a file or made from the command line."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PrivateAttr, ValidationError

from kitten_speech.capabilities import Capabilities
from kitten_speech.engines import catalog
from kitten_speech.engines.gpu import choose_device, has_gpu
from kitten_speech.errors import LoadError, SpeechError, explain
from kitten_speech.job import Watcher
from kitten_speech.local import LocalModel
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
    _fallbacks: list[dict[str, Any]] = PrivateAttr(default=[])  # private, since a config's tool never steps down

    @classmethod
    def of(cls, model: LocalModel) -> Self:
        tool = cls(
            id=model.entry.name,
            weights=str(model.root.absolute()),
            options=model.options,
            capabilities=["text_to_speech", "voice_clone"],
        )
        tool._fallbacks = model.candidates[1:]
        return tool

    def candidates(self) -> list[Self]:
        """This tool, and then the same with the slower options to try if it does not load."""
        return [self, *(self.model_validate(self.model_dump() | {"options": each}) for each in self._fallbacks)]

    @cached_property
    def offered(self) -> Capabilities:
        """With the weights missing, what they would offer: the worker then gives the reason."""
        options = self.parsed_options
        try:
            offered = self.open().capabilities
        except LoadError:
            _, entry = catalog.find(options.model)
            offered = options.narrow(entry.published)
        return replace(offered, cloning=offered.cloning and "voice_clone" in self.capabilities)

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
    chosen = LocalModel(weights, {"stream_policy": usual_policy, **options}, watcher).fetched_or_replaced()
    chosen.open()  # refuses a folder that will not load
    shared = {key: options.get(key) for key in SHARED_OPTIONS}
    shared["stream_policy"] = "off" if options.get("stream_policy") == "off" else usual_policy
    if options.get("device") == "cpu":
        shared["device"] = "cpu"
    models = [chosen]
    for entry in catalog.entries():
        if entry is not chosen.entry and entry.on_disk(chosen.root):
            models.append(LocalModel(weights, shared | {"model": entry.name}))
    return [ServedTool.of(model) for model in models]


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
            _ = tool.offered
        except SpeechError as error:
            raise LoadError(f"{path}, tool {tool.id}: {error}") from None
    if any(tool.qualification for tool in tools):
        has_gpu()  # a marker names its GPU. Finding it takes seconds, for which no request should wait
    return sorted(tools, key=lambda tool: tool.id != default)
