"""A model for the CLI and the Python API: where its files are, fetching them, and the defaults for this machine."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kitten_speech.engines.base import Engine
from kitten_speech.engines.kitten2.checkpoint import PUBLISHED
from kitten_speech.engines.kitten2.lm import native
from kitten_speech.engines.load import open_model
from kitten_speech.errors import LoadError
from kitten_speech.models.pins import Pins, pins_path
from kitten_speech.models.store import LICENCE_NOTICE, default_root
from kitten_speech.job import Watcher
from kitten_speech.options import Options
from kitten_speech.request import Capabilities


class LocalModel:
    """A folder that the user names is used as it is. Without one, the cache folder is filled as needed."""

    def __init__(self, weights: Path | None, options: Mapping[str, Any], watcher: Watcher | None = None) -> None:
        self._fields = {key: value for key, value in options.items() if value is not None}
        self._fields["pins"] = str(pins_path(weights, self._fields.get("pins")))
        self._options = Options.parse(self._fields)
        self._cached = weights is None
        self._watcher = watcher or Watcher()
        self.root = weights or default_root()
        if not self._cached and not self.root.is_dir():
            raise LoadError(f"{self.root} is not a folder of weights. `kitten-speech fetch` makes one.")
        self.pins = Pins.read(Path(self._fields["pins"]))

    def capabilities(self) -> Capabilities:
        """Known without a download, so that a mistyped voice does not cost one."""
        if self._incomplete():
            return self._options.narrow(PUBLISHED)
        return open_model(self.root, self._options).capabilities

    def fetch(self) -> None:
        if self._incomplete():
            from kitten_speech.models.fetch import fetch

            self._watcher.note(f"Fetching Kitten TTS 2 into {self.root}.\n{LICENCE_NOTICE}")
            fetch(self.root, self.pins, self._options.extras, self._watcher)

    def load(self) -> Engine:
        self.fetch()
        return open_model(self.root, Options.parse(self._fastest() | self._fields)).load()

    def _incomplete(self) -> bool:
        return self._cached and bool(self.pins.problems(self.root, self._options.extras))

    def _fastest(self) -> dict[str, Any]:
        options = self._options
        if "lm_decode" in self._fields or options.lm_weights != "packed":
            return {}
        if open_model(self.root, options).device() != "cpu":
            return {}
        try:
            native.library()
        except LoadError as error:
            self._watcher.note(f"Using eager, because {error}")
            return {}
        return {"lm_decode": "ternary"}
