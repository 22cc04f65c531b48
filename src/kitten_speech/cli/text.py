"""kitten-speech text"""

import contextlib
import dataclasses
import json
from collections import deque
from typing import Annotated

from typer import Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import print_omissions
from kitten_speech.cli.source import Source
from kitten_speech.errors import NothingToSpeak, RequestError
from kitten_speech.text.omission import Omission, ignore_omission


def text(
    *,
    text: flags.Text = None,
    file: flags.File = None,
    encoding: flags.Encoding = None,
    voice: Annotated[str | None, Option(metavar="NAME", help="Its language decides how numbers are read.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON array.")] = False,
    phonemes: Annotated[bool, Option("--phonemes", help="Print the IPA that a phoneme model is given.")] = False,
    left_out: flags.LeftOut = False,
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

    source = Source(text, file, encoding, options)
    request = Request.parse({"input": source.wait_for_all(), "voice": voice})
    local = LocalModel(weights, with_model_for_voice(options, voice))
    offered = local.capabilities_with([request.voice, *local.named_voices(request.input)])
    parsed = local.given_options
    if left_out and parsed.text != "clean":
        raise RequestError("--left-out needs --text clean, since the makers' code does not say what it drops.")
    cloned, cast = cloned_voice(request.voice, offered, files=True), with_saved_voices(offered)
    role = cast.role_of(offered.check(request, cloned=cloned is not None).voice, cloned)
    omissions = source.omissions
    script = Script(
        request.input,
        role.language,
        local.family.text_rules(parsed, offered),
        Job(),
        language_of=cast.language,
        on_omission=omissions.append if left_out else ignore_omission,
    )
    if left_out:
        with contextlib.suppress(NothingToSpeak):  # which is when the list is most wanted
            deque(script, maxlen=0)
        _print_left_out(omissions, as_json=as_json)
        return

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


def _print_left_out(omissions: list[Omission], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps([dataclasses.asdict(each) for each in omissions if each.text.strip()], ensure_ascii=False))
    else:
        print_omissions(omissions)
