"""kitten-speech text"""

import contextlib
import dataclasses
import json
from collections import deque
from typing import Annotated

from typer import Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import print_omissions
from kitten_speech.cli.language import for_a_document
from kitten_speech.cli.source import Source
from kitten_speech.core.request import CHOICES, Request
from kitten_speech.documents.skipping import Selection
from kitten_speech.errors import NothingToSpeak, RequestError
from kitten_speech.text.omission import Omission


def text(
    *,
    text: flags.Text = None,
    file: flags.File = None,
    encoding: flags.Encoding = None,
    include: flags.Include = None,
    skip: flags.Skip = None,
    voice: Annotated[str | None, Option(metavar="NAME", help="Its language decides how numbers are read.")] = None,
    language: Annotated[str | None, Option(metavar="TAG", help=CHOICES["language"].description)] = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON array.")] = False,
    phonemes: Annotated[bool, Option("--phonemes", help="Print the phonemes that a phoneme model is given.")] = False,
    left_out: flags.LeftOut = False,
    weights: flags.Weights = None,
    options: Annotated[flags.Values, flags.options("text", "model", *flags.TEXT_OPTIONS)],
) -> None:
    """Print the chunks that would be spoken, one a line. Needs no weights."""
    from kitten_speech.core.job import Job
    from kitten_speech.models.fetching import unfetched_voices, voice_names
    from kitten_speech.models.resolve import configure
    from kitten_speech.pipeline.prepare import prepare
    from kitten_speech.pipeline.preview import items_of, preview
    from kitten_speech.voices.resolver import SavedVoices

    model = configure(weights, options, voice, language)
    choices = {name: value for name, value in (("voice", voice), ("language", language)) if value is not None}
    source = Source(text, file, encoding, Selection.parse(include, skip), model, choices)
    model, choices = for_a_document(source.language, model, choices, weights, options)
    request = Request.parse({"input": source.wait_for_all(), **choices})
    names = voice_names(request, model)
    request = request.model_copy(update={"voice": names[0]})
    resolver = SavedVoices(files=True)
    resolver.unfetched = unfetched_voices(model, names)
    if left_out and model.front_end.matches_makers:
        raise RequestError("--left-out needs --text clean, since the makers' code does not say what it drops.")
    prepared = prepare(request, model, resolver)
    if left_out:
        omissions = source.omissions
        with contextlib.suppress(NothingToSpeak):  # which is when the list is most wanted
            deque(items_of(prepared, model, Job(), omissions.append), maxlen=0)
        _print_left_out(omissions, as_json=as_json)
        return

    chunks = preview(prepared, model, phonemes=phonemes)
    print(json.dumps(chunks, ensure_ascii=False) if as_json else "\n".join(chunks))


def _print_left_out(omissions: list[Omission], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps([dataclasses.asdict(each) for each in omissions if each.text.strip()], ensure_ascii=False))
    else:
        print_omissions(omissions)
