"""kitten-speech standin"""

import shutil
import warnings
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from kitten_speech.cli.console import display, note
from kitten_speech.errors import RequestError
from kitten_speech.hub.pins import Pins
from kitten_speech.models import catalog
from kitten_speech.system.ledger import Ledger

STAMP = ".standin"  # written first, so that a build that was cut short can be run again
LEDGER, BUILD = ".standin.written", ".standin.build"
PINS = "pins.json"
REMEDY = "Delete it, or name a new folder."


def standin(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder, or an earlier stand-in.")],
    size: Annotated[Literal["tiny", "full"], Option(help="full has the published shapes.")] = "tiny",
    model: Annotated[str | None, Option(metavar="NAME", help="Default: kitten-tts-2.")] = None,
) -> None:
    """Write seeded random weights in the published layout, for tests and benchmarks. They make noise, not speech."""
    from kitten_speech.verify.catalog import write_standin

    family, info = catalog.find(model)
    family.check_makers_packages()
    if folder.exists() and not (folder / STAMP).exists() and any(folder.iterdir()):
        raise RequestError(f"{folder} holds other files, which a stand-in could overwrite. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / STAMP).touch()
    build = folder / BUILD
    shutil.rmtree(build, ignore_errors=True)
    build.mkdir()
    try:
        with display() as shown, warnings.catch_warnings(action="ignore", category=FutureWarning):
            shown.step("Building")
            write_standin(family, build, info.name, size)
        _move_into_place(build, _ledger(folder))
    finally:
        shutil.rmtree(build)
    note(f"Wrote the {size} stand-in and {folder / PINS}. Pass the folder to --weights.")


def _ledger(folder: Path) -> Ledger:
    """Open the folder's ledger. A stand-in that was made without one has its files' hashes in its pins."""
    ledger = Ledger(folder / LEDGER, folder)
    if not (folder / LEDGER).exists() and (folder / PINS).is_file() and (pins := Pins.read(folder / PINS)).standin:
        hashes = {folder / repo.folder / file.path: file.sha256 for repo in pins.repos for file in repo.files}
        ledger.adopt(hashes | {folder / PINS: pins.sha256})
    return ledger


def _move_into_place(build: Path, ledger: Ledger) -> None:
    """Move all the files, or none if one is in the way, as real weights that were fetched into the folder are."""
    files = sorted((path for path in build.rglob("*") if path.is_file()), key=lambda path: path.name == PINS)
    targets = {path: ledger.folder / path.relative_to(build) for path in files}
    for target in targets.values():
        ledger.check_replaceable(target, REMEDY)
    ledger.save()
    for path, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        with ledger.writing(target) as scratch:
            shutil.move(path, scratch)
    ledger.save()
