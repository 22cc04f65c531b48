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
    encoding: flags.Encoding = None,
    voice: Annotated[str | None, Option(metavar="NAME", help="Its language decides how numbers are read.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print an array of strings.")] = False,
    phonemes: Annotated[bool, Option("--phonemes", help="Print the IPA that a phoneme model is given.")] = False,
    weights: flags.Weights = None,
    options: Annotated[flags.Values, flags.options("text", "model", *flags.TEXT_OPTIONS)],
) -> None:
    """Print the chunks that would be spoken, one a line. Needs no weights."""
    from kitten_speech.job import Job
    from kitten_speech.local import LocalModel, with_model_for_voice
    from kitten_speech.models.cast import with_saved_voices
    from kitten_speech.models.saved import cloned_voice
    from kitten_speech.request import Request
    from kitten_speech.text.passage import Passage, Pause
    from kitten_speech.text.script import Script

    request = Request.parse({"input": Source(text, file, encoding, options).wait_for_all(), "voice": voice})
    local = LocalModel(weights, with_model_for_voice(options, voice))
    offered = local.capabilities_with([request.voice, *local.named_voices(request.input)])
    parsed = local.given_options
    cloned, cast = cloned_voice(request.voice, offered, files=True), with_saved_voices(offered)
    role = cast.role_of(offered.check(request, cloned=cloned is not None).voice, cloned)
    script = Script(
        request.input, role.language, local.family.text_rules(parsed, offered), Job(), language_of=cast.language
    )

    chunks = []
    for item in (item for step in script for item in step):
        if isinstance(item, Pause):
            chunks.append(f"[pause:{item.seconds:g}s]")
        elif isinstance(item, Passage):
            chunks.append(local.family.phonemes(local.root, parsed, item.text, role.voice) if phonemes else item.text)
        else:
            role = cast.role(item.voice)
            chunks.append(f"[voice:{item.voice}]")
    print(json.dumps(chunks, ensure_ascii=False) if as_json else "\n".join(chunks))
