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
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="Models at work at once. Default: 1, or as many as fit on Ray.")
    ] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster: auto, local or HOST:PORT.")
    ] = None,
    weights: flags.Weights = None,
    options: Annotated[flags.Values, flags.options("batch", "model", "pins", *flags.TEXT_OPTIONS, "device")],
    threads: Annotated[int | None, Option(metavar="N", help="For each worker. Default: one per core, up to 4.")] = None,
) -> None:
    """Speak many texts. Run it again to finish what is missing or changed.

    The flags for the voice, the speed and sampling apply to the rows that leave those out.
    """
    from kitten_speech.batch.cluster import Cluster
    from kitten_speech.batch.manifest import read_rows
    from kitten_speech.batch.run import RESULTS, Batch
    from kitten_speech.batch.settings import ResumeKeys, Settings, threads_per_worker
    from kitten_speech.engines.gpu import choose_device, has_gpu
    from kitten_speech.local import LocalModel, with_model_for_voice
    from kitten_speech.request import Request

    options = with_model_for_voice(options, defaults.get("voice"))
    options |= {"threads": threads or None, "warm_voices": []}
    with display() as shown, Cluster(ray) if ray else contextlib.nullcontext() as cluster:
        local = LocalModel(weights, options, shown)
        local.capabilities().refuse_unknown_settings(Request.parse({"input": "", **defaults}))
        shown.step("Fetching")
        rows = read_rows(source, local, defaults, shown, encoding)
        model = local.open()
        device = choose_device(model.options, cluster.has_gpu if cluster else has_gpu)
        folder = weights.absolute() if weights else None
        worker_threads = {"threads": threads or threads_per_worker(model.options)}
        fastest, *slower = [fields | worker_threads for fields in local.candidates]
        rows_at_once = model.options.chunks_at_once
        settings = Settings(folder, fastest | {"device": device}, format, subtitles, rows_at_once, slower)
        shown.step("Speaking")
        tally = Batch(output, settings, ResumeKeys(model, settings), workers, cluster).run(rows, source, shown)
    note(f"{tally['spoken']} spoken, {tally['kept']} up to date, {tally['failed']} failed. See {output / RESULTS}.")
    raise typer.Exit(1 if tally["failed"] else 0)
