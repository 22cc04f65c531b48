"""kitten-speech say"""

import contextlib
import os
import sys
import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import display, note
from kitten_speech.errors import FetchError, RequestError
from kitten_speech.request import MAX_INPUT_CHARS, Request
from kitten_speech.text.decode import decode

MAX_INPUT_BYTES = 8 * MAX_INPUT_CHARS + 4  # enough for UTF-32 with a mark and CRLF


def say(
    text: Annotated[str | None, Argument(help="What to say, or - to read it from standard input.")] = None,
    file: Annotated[Path | None, Option("--file", "-f", metavar="FILE", help="Read the text from a file.")] = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .wav, .mp3, .flac, .opus, .aac or .pcm.")
    ] = Path("speech.wav"),
    voice: Annotated[str | None, Option(metavar="NAME", help="See `kitten-speech voices`.")] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="stable (the default) or expressive.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Repeats an earlier run. Default: random.")] = None,
    speed: Annotated[float | None, Option(metavar="X", help="0.5 to 2, for the small models.")] = None,
    play: Annotated[bool, Option("--play", help="Also play it.")] = False,
    model: flags.Model = None,
    weights: flags.Weights = None,
    pins: flags.PinsFile = None,
    lm_decode: flags.LmDecode = None,
    device: flags.Device = None,
    threads: flags.Threads = None,
    clean_text: Annotated[bool, Option("--clean-text", help="Use KittenTTS 0.8's own normalizer.")] = False,
) -> None:
    """Speak a text into an audio file."""
    from kitten_speech.audio import player
    from kitten_speech.job import Job
    from kitten_speech.local import LocalModel
    from kitten_speech.pipeline import Utterance

    _check_output(output, file)
    command = player.find() if play else None
    fields = {"input": _read(text, file), "voice": voice, "preset": preset, "seed": seed, "speed": speed}
    request = Request.parse(fields)
    options: dict[str, Any] = {"model": model, "pins": pins, "lm_decode": lm_decode, "device": device}
    options |= {"threads": threads, "clean_text": clean_text, "warm_voices": []}
    with display() as shown, contextlib.redirect_stdout(sys.stderr):
        local = LocalModel(weights, options, shown)
        local.capabilities().check(request)
        shown.step("Fetching")
        try:
            local.complete()
        except FetchError as error:
            if model or weights or pins or voice:
                raise
            note(f"Kitten TTS 2 cannot be fetched: {error}")
            note("Using Piper instead, which has no presets." if preset else "Using Piper instead.")
            local = LocalModel(None, {"model": "piper", "threads": threads}, shown)
            request = request.model_copy(update={"preset": ""})
            local.complete()
        if local.standin:
            note("These weights are a stand-in: the audio will be noise.")
        shown.step("Loading")
        start = time.perf_counter()
        engine = local.load()
        job = Job(on_chunk=shown.progress, timings={"load": time.perf_counter() - start})
        shown.step("Speaking")
        speech = Utterance(engine, request, job).collect()
    speech.save(output)
    if speech.finish_reason == "length":
        note("Warning: a token budget cut the speech short. Try another seed, or shorter sentences.")
    stages = ", ".join(f"{stage} {seconds:.2f} s" for stage, seconds in speech.timings.items())
    note(f"Wrote {output}: {speech.duration:.1f} s of audio, seed {speech.seed}. Time: {stages}.")
    if command:
        player.play(command, speech.samples, speech.sample_rate)


def _read(text: str | None, file: Path | None) -> str:
    if (text is None) == (file is None):
        raise RequestError('give the text in one way: say "Hello.", say -f FILE, or say - for standard input.')
    if text is not None and text != "-":
        return text
    piped = file is None or file == Path("-")
    name = "standard input" if piped else str(file)
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if piped else Path(name).open("rb") as source:
            data = source.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise RequestError(f"cannot read {name}: {error.strerror}.") from None
    if len(data) > MAX_INPUT_BYTES:
        raise RequestError(f"{name} is too long. Allowed: 1 to {MAX_INPUT_CHARS} characters.")
    return decode(data, name).strip()


def _check_output(output: Path, source: Path | None) -> None:
    """Before the work, not after it."""
    from kitten_speech.audio.encode import format_of

    if output.is_dir():
        raise RequestError(f"{output} is a folder. Name a file, such as {output / 'speech.wav'}.")
    format_of(output)
    if not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
        raise RequestError(f"cannot write {output}: its folder is missing or read-only.")
    if source is not None and source.resolve() == output.resolve():
        raise RequestError(f"{output} is the text to speak. Name another output.")
