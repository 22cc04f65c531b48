"""The `kitten-speech` command. Each command imports what it needs when it runs, so that --help is quick."""

import io
import signal
import sys
from typing import Annotated

import typer

import kitten_speech
from kitten_speech.cli import batch, bench, book, clone, doctor, fetch, flags, models, say, serve, standin, text, voices
from kitten_speech.cli.console import reporting_errors

app = typer.Typer(
    help="Text to speech on your own machine, with Kitten TTS 2 and other open models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    say.say,
    book.book,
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
    doctor.doctor,
):
    app.command(cls=serve.WithVariables if command is serve.serve else None)(flags.expand(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"kitten-speech {kitten_speech.__version__}")
        raise typer.Exit


@app.callback()
def _before_the_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that half-written files go


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # texts and voice names are in every script, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    with reporting_errors():
        app(prog_name="kitten-speech")
