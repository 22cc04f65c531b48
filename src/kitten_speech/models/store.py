"""Where weights live, and the check that they are the pinned ones."""

import shlex
from pathlib import Path

import platformdirs

from kitten_speech.errors import LoadError
from kitten_speech.models.pins import Pins
from kitten_speech.options import DEFAULT_MODEL, Options


def default_root() -> Path:
    return platformdirs.user_cache_path("kitten-speech") / "weights"


def require_files(root: Path, pins: Pins, options: Options) -> None:
    problems = pins.problems(root, options.extras, options.verify)
    if not problems:
        return
    more = f" ({len(problems) - 1} more files fail too)" if len(problems) > 1 else ""
    if pins.standin:
        remedy = "Make the stand-in again with `kitten-speech standin`."
    elif options.pins is None and options.model == DEFAULT_MODEL and (root / "pins.json").is_file():
        remedy = f"If the folder holds a stand-in or a fine-tune, set the option pins to {root / 'pins.json'}."
    else:
        extras = "".join(f" --with {extra}" for extra in sorted(options.extras))
        extras += f" --model {options.model}" if options.model != DEFAULT_MODEL else ""
        remedy = f"Run: kitten-speech fetch {shlex.quote(str(root))}{extras}"
    raise LoadError(f"{problems[0]}{more}. {remedy}")
