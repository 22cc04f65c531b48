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
    size: Annotated[Literal["tiny", "full"], Option(help="tiny takes 1.2 GB, full 2.1 GB.")] = "tiny",
) -> None:
    """Write seeded random weights in the published layout, for tests and benchmarks. They make noise, not speech."""
    if folder.exists() and not (folder / STAMP).exists() and any(folder.iterdir()):
        raise RequestError(f"{folder} holds other files, which a stand-in could overwrite. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / STAMP).touch()
    with display() as shown, warnings.catch_warnings(action="ignore", category=FutureWarning):
        shown.step("Building")
        family, _ = catalog.find()
        family.write_standin(folder, size)
    note(f"Wrote the {size} stand-in and {folder / 'pins.json'}. Pass the folder to --weights.")
