"""Where weights live, and the check that they are the pinned ones."""

import shlex
from pathlib import Path

import platformdirs

from kitten_speech.core.options import Options
from kitten_speech.errors import LoadError
from kitten_speech.hub.pins import Pins


def default_root() -> Path:
    return platformdirs.user_cache_path("kitten-speech") / "weights"


def require_files(root: Path, pins: Pins, options: Options, own_pins: Path | None = None) -> None:
    """Refuse a folder whose files differ from `pins`. `own_pins` is a pins file found in it, to point the user to."""
    problems = pins.problems(root, options.extras, options.verify)
    if not problems:
        return
    if pins.standin:
        remedy = "Make the stand-in again with `kitten-speech standin`."
    elif own_pins and options.pins is None:
        remedy = f"If the folder holds a stand-in or a fine-tune, set the option pins to {own_pins}."
    else:
        extras = "".join(f" --with {extra}" for extra in sorted(options.extras))
        remedy = f"Run: kitten-speech fetch {shlex.quote(str(root))}{extras} --model {options.model}"
    more = f" ({len(problems) - 1} more files fail too)" if len(problems) > 1 else ""
    raise LoadError(f"{problems[0]}{more}. {remedy}")
