"""kitten-speech batch"""

import contextlib
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import display, note


def batch(
    *,
    source: Annotated[Path, Argument(metavar="INPUT", help="A .jsonl or .csv manifest, or a folder of text files.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the audio and the results.")],
    encoding: flags.Encoding = None,
    format: Annotated[flags.Format, Option()] = "wav",
    subtitles: flags.Subtitles = None,
    defaults: Annotated[flags.Values, flags.request(without=("seed",))],
    timestamps: Annotated[bool, Option("--timestamps", help="Put each word's start and end into the results.")] = False,
    loudness: Annotated[float | None, flags.loudness("Default: the model's own.")] = None,
    workers: flags.Workers = None,
    ray: flags.Ray = None,
    weights: flags.Weights = None,
    options: Annotated[flags.Values, flags.options("batch", "model", "pins", *flags.TEXT_OPTIONS, "device")],
    threads: flags.ThreadsPerWorker = None,
) -> None:
    """Speak many texts. Run it again to finish what is missing or changed.

    The flags for the voice, the language, the speed and sampling apply to the rows that leave those out.
    """
    from kitten_speech.batch.cluster import Cluster
    from kitten_speech.batch.manifest import read_rows
    from kitten_speech.batch.results import RESULTS
    from kitten_speech.batch.run import Batch
    from kitten_speech.core.request import Request
    from kitten_speech.models.fetching import fetch_aligner_if_needed
    from kitten_speech.models.resolve import configure

    options |= {"threads": threads or None, "warm_voices": []}
    with display() as shown, Cluster(ray) if ray else contextlib.nullcontext() as cluster:
        model = configure(weights, options, defaults.get("voice"), defaults.get("language"))
        model.capabilities.refuse_unknown_settings(Request.parse({"input": "", **defaults}))
        shown.step("Fetching")
        rows = read_rows(source, model, defaults | {"word_timestamps": timestamps}, shown, encoding)
        if timestamps:
            fetch_aligner_if_needed(model, shown)
        work = Batch.of(
            output,
            model,
            shown,
            cluster,
            workers,
            manifest=source,
            format=format,
            subtitles=subtitles,
            loudness=loudness,
        )
        shown.step("Speaking")
        tally = work.run(rows, [("the manifest", source), *flags.input_files(options, defaults)], shown)
    note(f"{tally['spoken']} spoken, {tally['kept']} up to date, {tally['failed']} failed. See {output / RESULTS}.")
    raise typer.Exit(1 if tally["failed"] else 0)
