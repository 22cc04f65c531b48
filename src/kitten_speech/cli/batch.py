"""kitten-speech batch"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import display, note

MAX_DEFAULT_THREADS = 4


def batch(
    source: Annotated[Path, Argument(metavar="INPUT", help="A .jsonl or .csv manifest, or a folder of text files.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the audio and the results.")],
    format: Annotated[flags.Format, Option()] = "wav",
    subtitles: flags.Subtitles = None,
    voice: Annotated[str | None, Option(metavar="NAME", help="For the rows that name none.")] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="For the rows that name none.")] = None,
    speed: flags.Speed = None,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="Models at work at once. Default: 1, or as many as fit on Ray.")
    ] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster: auto, local or HOST:PORT.")
    ] = None,
    model: flags.Model = None,
    weights: flags.Weights = None,
    pins: flags.PinsFile = None,
    text_mode: flags.TextMode = None,
    normalize: flags.Normalize = None,
    lm_decode: flags.LmDecode = None,
    audio_decode: flags.AudioDecode = None,
    device: flags.Device = None,
    threads: Annotated[int | None, Option(metavar="N", help="For each worker. Default: one per core, up to 4.")] = None,
) -> None:
    """Speak many texts. Run it again to finish what is missing or changed."""
    from kitten_speech.batch.manifest import read_rows
    from kitten_speech.batch.pool import cores
    from kitten_speech.batch.render import Settings
    from kitten_speech.batch.run import RESULTS, run_batch
    from kitten_speech.local import LocalModel

    # Threads can change the last bits, so their number does not follow --workers.
    options = {"model": model, "pins": pins, "text": text_mode, "normalize": flags.normalize_option(normalize)}
    more: dict[str, object] = {
        "lm_decode": lm_decode,
        "audio_decode": audio_decode,
        "device": device,
        "warm_voices": [],
    }
    with display() as shown:
        local = LocalModel(weights, {**options, **more, "threads": threads or min(cores(), MAX_DEFAULT_THREADS)}, shown)
        rows = read_rows(source, local.capabilities(), {"voice": voice, "preset": preset, "speed": speed}, shown)
        shown.step("Fetching")
        settings = Settings(weights and weights.absolute(), local.options(), local.identity(), format, subtitles)
        shown.step("Speaking")
        tally = run_batch(rows, source, output, settings, workers, ray, shown)
    note(f"{tally['spoken']} spoken, {tally['kept']} up to date, {tally['failed']} failed. See {output / RESULTS}.")
    raise typer.Exit(1 if tally["failed"] else 0)
