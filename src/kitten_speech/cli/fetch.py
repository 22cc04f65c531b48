"""kitten-speech fetch"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import display, note


def fetch(
    root: Annotated[Path | None, Argument(help="The folder to fill. Default: the cache.")] = None,
    extras: Annotated[
        list[str] | None, Option("--with", metavar="NAME", help="Also fetch full, emb4 or student_w4. Repeatable.")
    ] = None,
    pins: flags.PinsFile = None,
) -> None:
    """Download the pinned weights and check their hashes. Run it again to resume or repair."""
    from kitten_speech.models.fetch import fetch
    from kitten_speech.models.pins import Pins, pins_path
    from kitten_speech.models.store import LICENCE_NOTICE, default_root

    pinned = Pins.read(pins_path(root, pins))
    root = root or default_root()
    note(LICENCE_NOTICE)
    with display() as shown:
        shown.step("Fetching")
        count = fetch(root, pinned, extras or (), shown)
    note(f"Every file in {root} matches its pin. Downloaded: {count}.")
