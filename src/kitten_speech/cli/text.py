"""kitten-speech text"""

import json
from typing import Annotated

from typer import Option

from kitten_speech.cli import flags
from kitten_speech.cli.source import Source


def text(
    *,
    text: flags.Text = None,
    file: flags.File = None,
    voice: Annotated[str | None, Option(metavar="NAME", help="Its language decides how numbers are read.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print an array of strings.")] = False,
    options: Annotated[flags.Values, flags.options("text", "model", "text", "normalize")],
) -> None:
    """Print the chunks that would be spoken, one a line. Needs no weights."""
    from kitten_speech.engines import catalog
    from kitten_speech.job import Job
    from kitten_speech.models.saved import cloned_voice
    from kitten_speech.request import Request
    from kitten_speech.text.passage import Pause
    from kitten_speech.text.script import Script

    family, entry = catalog.find(options.get("model"))
    offered, source = entry.published, Source(text, file)
    parsed = catalog.parse_options(family.local_defaults(options) | options)
    is_cloned = cloned_voice(voice or "", offered, files=True) is not None
    whole = source.whole()
    request = Request.parse({"input": "".join(source.arriving()) if whole is None else whole, "voice": voice})
    language = offered.voices[offered.check(request, cloned=is_cloned).voice]

    def split(text: str, language: str, job: Job) -> list[str]:
        return family.split(text, language, parsed, offered, job)

    script = Script(request.input, language, parsed, offered.markup, split, Job())
    chunks = [
        f"[pause:{item.seconds:g}s]" if isinstance(item, Pause) else item.text for step in script for item in step
    ]
    print(json.dumps(chunks, ensure_ascii=False) if as_json else "\n".join(chunks))
