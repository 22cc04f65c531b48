"""kitten-speech fetch"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import display, note
from kitten_speech.errors import RequestError


def fetch(
    *,
    root: Annotated[Path | None, Argument(help="The folder to fill. Default: the cache.")] = None,
    extras: Annotated[
        list[str] | None,
        Option("--with", metavar="NAME", help="Also fetch full, emb4, student_w4 or cloning. Repeatable."),
    ] = None,
    voices: Annotated[
        list[str] | None, Option("--voice", metavar="NAME", help="Also fetch this one of `voices --all`. Repeatable.")
    ] = None,
    revision: Annotated[
        str | None,
        Option(metavar="R", help="Change to this commit, branch or tag of Kitten TTS 2, or back with default."),
    ] = None,
    accept_license: Annotated[
        bool, Option("--accept-license", help="You have read the model's licence and agree. breeze-tts-2 needs this.")
    ] = False,
    aligner: Annotated[
        bool, Option("--aligner", help="Fetch only the recognizer that times words, for a worker that needs it.")
    ] = False,
    options: Annotated[flags.Values, flags.options("fetch", "model", "pins")],
) -> None:
    """Download a model's weights and check their hashes. Run it again to resume or repair."""
    from kitten_speech.models.aligner import files as aligner_files
    from kitten_speech.models.fetching import fetch_model
    from kitten_speech.models.resolve import configure
    from kitten_speech.voices.resolver import ResolvedVoice

    if aligner:
        if root or extras or voices or revision or options:
            raise RequestError("--aligner stands alone: it always goes into the cache, and serves every model.")
        with display() as shown:
            shown.step("Fetching")
            count = aligner_files.fetch(shown)
        note(f"Every file of the aligner matches its pin. Downloaded: {count}.")
        return
    with display() as shown:
        model = configure(root, options, voices[0] if voices else None)
        store = model.family.voice_store()
        shown.step("Fetching")
        has_published_voices = revision is None and not model.info.uses_other_revision(model.root)
        for name in voices or ():
            if has_published_voices and (store is None or not store.may_have(name)):
                ResolvedVoice.of(name, None, model.info.published)  # which comes with the model, or is refused
        count = fetch_model(model, shown, extras or (), accept_license=accept_license, revision=revision)
        for name in voices or ():
            if store and store.may_have(name):
                store.fetch(model.root, name, shown)
    note(f"Every file of {model.info.name} in {model.root} matches its pin. Downloaded: {count}.")
    if model.info.uses_other_revision(model.root):
        commit = next(repo.revision for repo in model.info.pins(model.root).repos if repo.folder == model.info.name)
        note(f"That folder uses revision {commit}. To go back, fetch it with --revision default.")
