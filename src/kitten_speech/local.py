"""A model for the CLI and the Python API: where its files are, fetching them, and the defaults for this machine."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from kitten_speech.engines.base import Engine
from kitten_speech.engines.kitten2 import native
from kitten_speech.engines.load import open_model
from kitten_speech.errors import LoadError
from kitten_speech.job import Watcher
from kitten_speech.models import catalog
from kitten_speech.models.pins import Pins, own_pins
from kitten_speech.models.store import default_root
from kitten_speech.options import DEFAULT_MODEL, Options
from kitten_speech.request import Capabilities


class LocalModel:
    """A folder that the user names is used as it is. Without one, the cache folder is filled as needed."""

    def __init__(self, weights: Path | None, options: Mapping[str, Any], watcher: Watcher | None = None) -> None:
        self._fields: dict[str, Any] = {"text": "reference" if options.get("clean_text") else "clean", "stream": True}
        self._fields |= {key: value for key, value in options.items() if value is not None}
        self.entry = catalog.find(str(self._fields.get("model", DEFAULT_MODEL)))
        named = self._fields.get("pins") or (own_pins(weights) if self.entry.family == "kitten2" else None)
        self._fields |= {"model": self.entry.name, "pins": named and str(named)}
        self._options = Options.parse(self._fields)
        self._pins = Pins.read(Path(named)) if named else None
        self._cached = weights is None
        self._watcher = watcher or Watcher()
        self.root = weights or default_root()

    @property
    def standin(self) -> bool:
        return self._pins is not None and self._pins.standin

    def capabilities(self) -> Capabilities:
        """Known without a download, so that a mistyped voice does not cost one."""
        if self._incomplete():
            return self._options.narrow(self.entry.published)
        return open_model(self.root, self._options).capabilities

    def fetch(self, extras: Collection[str] = ()) -> int:
        """Check every hash, and download what is missing or wrong."""
        from kitten_speech.models.fetch import fetch

        self._watcher.note(f"Fetching {self.entry.name} into {self.root}.\n{self.entry.notice}")
        return fetch(self.root, self.entry, self._pins, {*extras, *self._options.extras}, self._watcher)

    def complete(self) -> None:
        if self._incomplete():
            self.fetch()

    def options(self) -> dict[str, Any]:
        """The user's options, over the fastest ones that this machine runs."""
        self.complete()
        return self._fastest() | self._fields

    def load(self) -> Engine:
        return open_model(self.root, Options.parse(self.options())).load()

    def _incomplete(self) -> bool:
        if not self._cached:
            if not self.root.is_dir():
                raise LoadError(f"{self.root} is not a folder of weights. `kitten-speech fetch` makes one.")
            return False
        try:
            pins = self._pins or self.entry.pins(self.root)
        except LoadError:
            return True
        return bool(pins.problems(self.root, self._options.extras))

    def _fastest(self) -> dict[str, Any]:
        """Asking for eager means asking for kittenml's bits, so the tuned decoder then stays off too."""
        options = self._options
        if self.entry.family != "kitten2" or self._fields.get("lm_decode", "ternary") != "ternary":
            return {}
        if options.device != "cpu" and not options.uses_kernel and open_model(self.root, options).device() != "cpu":
            return {}
        try:
            native.library()
        except LoadError as error:
            self._watcher.note(f"Using eager, because {error}")
            return {}
        fastest = {"lm_decode": "ternary"} if options.lm_weights == "packed" else {}
        return fastest | ({"audio_decode": "tuned"} if options.decoder == "default" else {})
