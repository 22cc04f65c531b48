"""A model for the CLI and the Python API: where its files are, fetching them, and the defaults for this machine."""

import json
import subprocess
import sys
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from kitten_speech.engines.base import Engine
from kitten_speech.engines.kitten2 import native
from kitten_speech.engines.load import open_model
from kitten_speech.errors import LoadError
from kitten_speech.files import sha256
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
        self._fields |= {"model": self.entry.name, "pins": named and str(Path(named).absolute())}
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
        """The user's options, and where they are silent the fastest that this machine runs."""
        self.complete()
        return self._fields | self._fastest

    def identity(self) -> str:
        """Changes when the weights do, or an option that shapes the audio."""
        options = Options.parse(self.options())
        shaping = {"model", "lm_decode", "audio_decode", "lm_weights", "decoder", "text", "normalize", "clean_text"}
        pins = open_model(self.root, options).pins
        files = [file.sha256 for repo in pins.repos for file in repo.files]
        own = [sha256(path) for path in sorted(self.root.rglob("*.onnx*")) if path.is_file()] if not files else []
        return json.dumps([options.model_dump(include=shaping), files, own], sort_keys=True)

    def load(self) -> Engine:
        options = Options.parse(self.options())
        if self.standin:
            self._watcher.note("These weights are a stand-in: the audio will be noise.")
        return open_model(self.root, options).load()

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

    @cached_property
    def _fastest(self) -> dict[str, Any]:
        """Asking for eager means asking for kittenml's bits, so the tuned decoder then stays off too."""
        options = self._options
        if self.entry.family != "kitten2" or self._fields.get("lm_decode", "ternary") != "ternary":
            return {}
        if options.device == "cuda" or (options.device == "auto" and not options.uses_kernel and _has_gpu()):
            return {"device": "cuda"}
        try:
            native.library()
        except LoadError as error:
            self._watcher.note(f"Using eager, because {error}")
            return {}
        fastest = {"lm_decode": "ternary"} if options.lm_weights == "packed" else {}
        tuned = options.decoder == "default" and "audio_decode" not in self._fields
        return fastest | ({"audio_decode": "tuned"} if tuned else {})


def _has_gpu() -> bool:
    """Asks torch in a process of its own, and only where there is a driver: the server must not import it."""
    if not any(Path(node).exists() for node in ("/dev/nvidiactl", "/dev/dxg")):
        return False
    return (
        subprocess.run(
            [sys.executable, "-c", "import torch; raise SystemExit(not torch.cuda.is_available())"]
        ).returncode
        == 0
    )
