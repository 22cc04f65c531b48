"""The `kitten-speech` command. Each command imports what it needs when it runs, so that --help is quick."""

import io
import sys

import typer

from kitten_speech.cli import batch, bench, clone, fetch, flags, models, say, serve, standin, text, voices
from kitten_speech.cli.console import reporting_errors

app = typer.Typer(
    help="Kitten TTS 2 on your own machine.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    say.say,
    voices.voices,
    models.models,
    clone.clone,
    text.text,
    batch.batch,
    serve.serve,
    serve.mcp,
    fetch.fetch,
    bench.bench,
    standin.standin,
):
    app.command()(flags.expand(command))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # texts and voice names are in every script, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    with reporting_errors():
        app(prog_name="kitten-speech")
