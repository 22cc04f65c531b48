"""Opening a model and loading it. Opening is quick and imports no torch, so that refusals come at once."""

from pathlib import Path
from typing import Protocol

from kitten_speech.engines.base import Engine
from kitten_speech.engines.kitten2.checkpoint import Checkpoint
from kitten_speech.engines.phoneme.model import PhonemeModel
from kitten_speech.errors import LoadError
from kitten_speech.models import catalog
from kitten_speech.models.pins import Pins
from kitten_speech.options import Options
from kitten_speech.request import Capabilities


class Model(Protocol):
    """Checked files on disk, and the options to load them with."""

    @property
    def pins(self) -> Pins: ...

    @property
    def capabilities(self) -> Capabilities: ...

    def device(self) -> str: ...

    def load(self) -> Engine: ...


def open_model(root: Path, options: Options) -> Model:
    entry = catalog.find(options.model)
    if options.clean_text and entry.family != "kitten":
        raise LoadError(f"the option clean_text is for KittenTTS 0.8, not {entry.name}.")
    if entry.family == "kitten2":
        return Checkpoint.open(root, options)
    return PhonemeModel.open(root, entry, options)
