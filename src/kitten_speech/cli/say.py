"""kitten-speech say"""

import contextlib
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import display, note
from kitten_speech.cli.source import Source
from kitten_speech.errors import RequestError

if TYPE_CHECKING:
    from kitten_speech.audio.encode import Encoder
    from kitten_speech.job import Job
    from kitten_speech.local import LocalModel
    from kitten_speech.models.voice import Voice
    from kitten_speech.pipeline import Utterance
    from kitten_speech.request import Request

STDOUT = Path("-")
STDIN_PATIENCE_S = 0.1  # enough for `echo` or `cat`, whose text is then checked before a model loads


def say(
    *,
    text: flags.Text = None,
    file: flags.File = None,
    encoding: flags.Encoding = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Its extension is the format. - is standard output.")
    ] = None,
    format: Annotated[flags.Format | None, Option(help="For -o -. Default: wav.")] = None,
    choices: Annotated[flags.Values, flags.request()],
    play: Annotated[bool, Option("--play", help="Also play it.")] = False,
    subtitles: flags.Subtitles = None,
    timestamps: Annotated[
        Path | None, Option(metavar="FILE", help="Also write each word's start and end as JSON.")
    ] = None,
    loudness: Annotated[float | None, flags.loudness("Default: the model's own.")] = None,
    weights: flags.Weights = None,
    options: Annotated[flags.Values, flags.options("say", "model", "pins", *flags.TEXT_OPTIONS, "device", "threads")],
) -> None:
    """Speak a text into an audio file, by default speech.wav."""
    from kitten_speech.audio.player import Player
    from kitten_speech.files import atomic
    from kitten_speech.job import Job
    from kitten_speech.local import LocalModel, with_model_for_voice
    from kitten_speech.models.cast import with_saved_voices
    from kitten_speech.pipeline import Utterance
    from kitten_speech.request import Request
    from kitten_speech.subtitles import write_subtitles
    from kitten_speech.words import timestamps_file

    output = output or Path(f"speech.{format or 'wav'}")
    open_output = _destination(output, format, file, subtitles, keep_peaks=loudness is not None)
    if timestamps:
        _check_timestamps_file(timestamps, output, file)
    player = Player() if play else None
    source = Source(text, file, encoding, options)
    whole = source.whole(STDIN_PATIENCE_S)
    delivery = {"stream": output == STDOUT or play, "word_timestamps": timestamps is not None}
    request = Request.parse({"input": whole or "", **choices, **delivery})
    with display() as shown, contextlib.redirect_stdout(sys.stderr):
        local = LocalModel(weights, with_model_for_voice(options, request.voice) | {"warm_voices": []}, shown)
        shown.step("Fetching")
        cloned = _check_request(local, request, live=whole is None)
        local, request = _fetched_model(local, request)
        if timestamps:
            local.fetch_aligner_if_needed()

        shown.step("Loading")
        job = Job(shown.progress)
        with job.stage("load"):
            loaded = local.load()

        shown.step("Speaking")
        whole = source.whole()
        request = request.model_copy(update={"input": whole or ""})
        live = source.arriving() if whole is None else None
        utterance = Utterance(loaded, request, job, cloned, live, with_saved_voices(loaded.capabilities), loudness)
        with open_output(utterance.sample_rate) as encoder:
            for piece in utterance:
                encoder.write(piece)
                if player:
                    player.play(piece, utterance.sample_rate)
    if subtitles:
        write_subtitles(output, subtitles, utterance.segments, utterance.sample_rate)
    if timestamps:
        with atomic(timestamps) as scratch:
            scratch.write_bytes(timestamps_file(utterance.words or []))
    _report(utterance, job, output)
    if player:
        player.finish()


def _check_request(local: "LocalModel", request: "Request", *, live: bool) -> "Voice | None":
    """Refuse a mistake before the model is downloaded. Returns the cloned voice that the request names, if any."""
    from kitten_speech.models.cast import with_saved_voices
    from kitten_speech.models.saved import cloned_voice

    named = local.named_voices(request.input)
    local.fetch_voices([request.voice, *named])
    offered = local.capabilities()
    with_saved_voices(offered).cloned_among(named)
    cloned = cloned_voice(request.voice, offered, files=True)
    offered.refuse_unknown_settings(request)
    offered.check(request, cloned=cloned is not None, live=live)
    return cloned


def _fetched_model(wanted: "LocalModel", request: "Request") -> "tuple[LocalModel, Request]":
    """The wanted model or, if that cannot be had, the small one that replaces it, with a request that it takes."""
    if request.voice or wanted.named_voices(request.input):  # which another model would not have
        wanted.fetch_if_missing()
        return wanted, request
    model = wanted.fetched_or_replaced()
    if model is not wanted and (request.preset or request.sampling):
        note(f"{model.family.title} has no presets or sampling.")
        request = request.model_copy(update={"preset": ""})
    return model, request


def _report(utterance: "Utterance", job: "Job", output: Path) -> None:
    if utterance.finish_reason == "length":
        note("Warning: a token budget cut the speech short. Try another seed, or shorter sentences.")
    stages = ", ".join(f"{stage} {seconds:.2f} s" for stage, seconds in job.timings.items())
    where = "standard output" if output == STDOUT else output
    note(f"Wrote {where}: {utterance.duration:.1f} s of audio, seed {utterance.request.seed}. Time: {stages}.")


def _check_timestamps_file(path: Path, output: Path, source: Path | None) -> None:
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise RequestError(f"cannot write {path}. Name a file in a folder that exists.")
    if path.resolve() in [each.resolve() for each in (output, source) if each]:
        raise RequestError(f"the timestamps would overwrite {path}. Name another file.")


def _destination(
    output: Path, name: str | None, source: Path | None, subtitles: str | None, *, keep_peaks: bool
) -> "Callable[[int], contextlib.AbstractContextManager[Encoder]]":
    """Check the output now, before the work. The result opens it, once the sample rate is known."""
    from kitten_speech.audio.encode import audio_file, encoding, format_of

    if output == STDOUT:
        if sys.stdout.isatty() or subtitles:
            raise RequestError("-o - needs a pipe or a redirection, and cannot have subtitles. Name a file.")
        return partial(encoding, sys.stdout.buffer, name or "wav", rewind=False, keep_peaks=keep_peaks)
    if output.is_dir():
        raise RequestError(f"{output} is a folder. Name a file, such as {output / 'speech.wav'}.")
    if name not in (None, format_of(output)):
        raise RequestError(f"{output} does not end in .{name}. Change its name, or leave --format out.")
    if not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
        raise RequestError(f"cannot write {output}: its folder is missing or read-only.")
    if source and source.resolve() in (output.resolve(), output.with_suffix(f".{subtitles}").resolve()):
        raise RequestError(f"that would overwrite {source}, the text to speak. Name another output.")
    return partial(audio_file, output, keep_peaks=keep_peaks)
