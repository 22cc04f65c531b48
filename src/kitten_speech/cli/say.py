"""kitten-speech say"""

import contextlib
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import display, note
from kitten_speech.cli.source import Source
from kitten_speech.errors import FetchError, RequestError

if TYPE_CHECKING:
    from kitten_speech.audio.encode import Encoder
    from kitten_speech.local import LocalModel

STDOUT = Path("-")
STDIN_PATIENCE_S = 0.1  # enough for `echo` or `cat`, whose text is then checked before a model loads


def say(
    text: flags.Text = None,
    file: flags.File = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Its extension is the format. - is standard output.")
    ] = None,
    format: Annotated[flags.Format | None, Option(help="For -o -. Default: wav.")] = None,
    voice: flags.Voice = None,
    preset: flags.Preset = None,
    seed: Annotated[int | None, Option(metavar="N", help="Repeats an earlier run. Default: random.")] = None,
    speed: flags.Speed = None,
    play: Annotated[bool, Option("--play", help="Also play it.")] = False,
    subtitles: flags.Subtitles = None,
    model: flags.Model = None,
    weights: flags.Weights = None,
    pins: flags.PinsFile = None,
    text_mode: flags.TextMode = None,
    normalize: flags.Normalize = None,
    clean_text: Annotated[bool, Option("--clean-text", help="Use KittenTTS 0.8's own normalizer.")] = False,
    lm_decode: flags.LmDecode = None,
    audio_decode: flags.AudioDecode = None,
    stream_policy: flags.StreamPolicy = None,
    device: flags.Device = None,
    threads: flags.Threads = None,
) -> None:
    """Speak a text into an audio file, by default speech.wav."""
    from kitten_speech.audio.player import Player
    from kitten_speech.job import Job
    from kitten_speech.local import LocalModel
    from kitten_speech.models.saved import cloned_voice
    from kitten_speech.pipeline import Utterance
    from kitten_speech.request import Request
    from kitten_speech.subtitles import write_subtitles

    output = output or Path(f"speech.{format or 'wav'}")
    opened = _destination(output, format, file, subtitles)
    player, source = Player() if play else None, Source(text, file)
    whole = source.whole(STDIN_PATIENCE_S)
    fields = {"input": whole or "", "voice": voice, "preset": preset, "seed": seed, "speed": speed}
    request = Request.parse(fields | {"stream": output == STDOUT and not play})
    shared: dict[str, Any] = {"text": text_mode, "normalize": flags.normalize_option(normalize), "threads": threads}
    options = shared | {"model": model, "pins": pins, "lm_decode": lm_decode, "audio_decode": audio_decode}
    options |= {"stream_policy": stream_policy, "device": device, "clean_text": clean_text, "warm_voices": []}
    with display() as shown, contextlib.redirect_stdout(sys.stderr):
        local = LocalModel(weights, options, shown)
        cloned = cloned_voice(request.voice, offered := local.capabilities(), files=True)
        offered.check(request, cloned=cloned is not None, live=whole is None)
        shown.step("Fetching")
        if _unfetchable(local, may_change=not (model or weights or pins or voice)):
            note("Using Piper instead, which has no presets." if preset else "Using Piper instead.")
            local = LocalModel(None, shared | {"model": "piper"}, shown)
            request = request.model_copy(update={"preset": ""})
            local.complete()
        shown.step("Loading")
        start = time.perf_counter()
        engine = local.load()
        job = Job(on_chunk=shown.progress, timings={"load": time.perf_counter() - start})
        shown.step("Speaking")
        whole = source.whole()
        request = request.model_copy(update={"input": whole or ""})
        utterance = Utterance(engine, request, job, cloned, source.arriving() if whole is None else None)
        with opened as encoder:
            for piece in utterance:
                encoder.write(piece)
                if player:
                    player.play(piece, utterance.sample_rate)
    if subtitles:
        write_subtitles(output, subtitles, utterance.segments, utterance.sample_rate)
    if utterance.finish_reason == "length":
        note("Warning: a token budget cut the speech short. Try another seed, or shorter sentences.")
    stages = ", ".join(f"{stage} {seconds:.2f} s" for stage, seconds in job.timings.items())
    where = "standard output" if output == STDOUT else output
    note(f"Wrote {where}: {utterance.duration:.1f} s of audio, seed {request.seed}. Time: {stages}.")
    if player:
        player.finish()


def _unfetchable(local: "LocalModel", *, may_change: bool) -> bool:
    try:
        local.complete()
    except FetchError as error:
        if not may_change:
            raise
        note(f"Kitten TTS 2 cannot be fetched: {error}")
        return True
    return False


def _destination(
    output: Path, name: str | None, source: Path | None, subtitles: str | None
) -> "contextlib.AbstractContextManager[Encoder]":
    """Checked now, before the work, and opened later."""
    from kitten_speech.audio.encode import audio_file, encoding, format_of
    from kitten_speech.models.catalog import SAMPLE_RATE

    if output == STDOUT:
        if sys.stdout.isatty() or subtitles:
            raise RequestError("-o - needs a pipe or a redirection, and cannot have subtitles. Name a file.")
        return encoding(sys.stdout.buffer, name or "wav", SAMPLE_RATE, rewind=False)
    if output.is_dir():
        raise RequestError(f"{output} is a folder. Name a file, such as {output / 'speech.wav'}.")
    if name not in (None, format_of(output)):
        raise RequestError(f"{output} does not end in .{name}. Change its name, or leave --format out.")
    if not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
        raise RequestError(f"cannot write {output}: its folder is missing or read-only.")
    if source and source.resolve() in (output.resolve(), output.with_suffix(f".{subtitles}").resolve()):
        raise RequestError(f"that would overwrite {source}, the text to speak. Name another output.")
    return audio_file(output, SAMPLE_RATE)
