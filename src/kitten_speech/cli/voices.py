"""kitten-speech voices"""

from typing import Annotated

from typer import Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import note, print_table


def voices(
    *,
    weights: flags.Weights = None,
    options: Annotated[flags.Values, flags.options("voices", "model", "pins")],
    everything: Annotated[bool, Option("--all", help="Also those that can be fetched. May download a list.")] = False,
    remove: Annotated[str | None, Option(metavar="NAME", help="Delete a cloned voice.")] = None,
) -> None:
    """List the voices and their languages. Downloads no model."""
    from kitten_speech.local import LocalModel
    from kitten_speech.models import saved

    if remove is not None:
        note(f"Removed {saved.remove(remove)}.")
        return
    local = LocalModel(weights, options)
    offered = local.capabilities()
    rows = []
    for name, language in offered.voices.items():
        rows.append((name, language, "(default)" if name == offered.default_voice else ""))
    if everything and (store := local.family.voice_store()):
        more = {name: language for name, language in store.languages().items() if name not in offered.voices}
        rows += [(name, language, "(not fetched)") for name, language in more.items()]
    if offered.cloning:
        rows += [(name, "en", f"(cloned: {path})") for name, path in saved.saved().items()]
    print_table(rows)
