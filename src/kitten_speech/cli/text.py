"""kitten-speech text"""

import json
from typing import Annotated

from typer import Option

from kitten_speech.cli import flags
from kitten_speech.cli.source import Source


def text(
    text: flags.Text = None,
    file: flags.File = None,
    voice: flags.Voice = None,
    as_json: Annotated[bool, Option("--json", help="Print an array of strings.")] = False,
    model: flags.Model = None,
    text_mode: flags.TextMode = None,
    normalize: flags.Normalize = None,
) -> None:
    """Print the chunks that would be spoken, one a line. Needs no weights."""
    from kitten_speech.job import Job
    from kitten_speech.models.catalog import find
    from kitten_speech.models.saved import cloned_voice
    from kitten_speech.options import DEFAULT_MODEL, Options
    from kitten_speech.request import Request
    from kitten_speech.text import reference
    from kitten_speech.text.passage import Pause
    from kitten_speech.text.script import Script

    offered, source = find(model or DEFAULT_MODEL).published, Source(text, file)
    options = Options.parse({"text": text_mode or "clean", "normalize": flags.normalize_option(normalize or "auto")})
    cloned = cloned_voice(voice or "", offered, files=True) is not None
    whole = source.whole()
    request = Request.parse({"input": "".join(source.arriving()) if whole is None else whole, "voice": voice})
    language = offered.voices[offered.check(request, cloned=cloned).voice]

    def split(text: str, language: str, job: Job) -> list[str]:
        return reference.split(text, job, normalize=options.normalizes(language), tags=offered.markup)

    script = Script(request.input, language, options, offered.markup, split, Job())
    chunks = [
        f"[pause:{item.seconds:g}s]" if isinstance(item, Pause) else item.text for step in script for item in step
    ]
    print(json.dumps(chunks, ensure_ascii=False) if as_json else "\n".join(chunks))
