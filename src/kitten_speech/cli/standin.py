"""kitten-speech standin"""

import warnings
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from kitten_speech.cli.console import display, note
from kitten_speech.engines import catalog
from kitten_speech.errors import RequestError

STAMP = ".standin"  # written first, so that a build that was cut short can be run again


def standin(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder, or an earlier stand-in.")],
    size: Annotated[Literal["tiny", "full"], Option(help="full has the published shapes.")] = "tiny",
    model: Annotated[str | None, Option(metavar="NAME", help="Default: kitten-tts-2.")] = None,
) -> None:
    """Write seeded random weights in the published layout, for tests and benchmarks. They make noise, not speech."""
    family, entry = catalog.find(model)
    family.check_packages()
    if folder.exists() and not (folder / STAMP).exists() and any(folder.iterdir()):
        raise RequestError(f"{folder} holds other files, which a stand-in could overwrite. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / STAMP).touch()
    with display() as shown, warnings.catch_warnings(action="ignore", category=FutureWarning):
        shown.step("Building")
        family.write_standin(folder, entry.name, size)
    note(f"Wrote the {size} stand-in and {folder / 'pins.json'}. Pass the folder to --weights.")
