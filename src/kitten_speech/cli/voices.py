"""kitten-speech voices"""

from typing import Annotated

from typer import Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import note, print_table


def voices(
    model: flags.Model = None,
    weights: flags.Weights = None,
    pins: flags.PinsFile = None,
    remove: Annotated[str | None, Option(metavar="NAME", help="Delete a cloned voice.")] = None,
) -> None:
    """List the voices and their languages. Downloads nothing."""
    from kitten_speech.local import LocalModel
    from kitten_speech.models import saved

    if remove is not None:
        note(f"Removed {saved.remove(remove)}.")
        return
    offered = LocalModel(weights, {"model": model, "pins": pins}).capabilities()
    rows = [
        (name, language, "(default)" * (name == offered.default_voice)) for name, language in offered.voices.items()
    ]
    print_table(rows + [(name, "en", f"(cloned: {path})") for name, path in saved.saved().items() if offered.cloning])
