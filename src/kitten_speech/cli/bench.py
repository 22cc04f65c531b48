"""kitten-speech bench"""

import contextlib
import json
import sys
from typing import Annotated, Literal

from typer import Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import display, print_table


def bench(
    weights: flags.Weights = None,
    pins: flags.PinsFile = None,
    fixture: Annotated[Literal["F1", "F2", "F3", "F4", "F5"], Option(help="F1 is a sentence, F5 a paragraph.")] = "F1",
    rounds: Annotated[int, Option(metavar="N", min=1, help="Timed rounds, after one to warm up.")] = 3,
    threads: flags.Threads = None,
    audio_decode: flags.AudioDecode = None,
    as_json: Annotated[bool, Option("--json", help="Print every measurement.")] = False,
) -> None:
    """Time our CPU decodes against kittenml, in alternation and on the same tokens. Needs 8 GB of memory."""
    from kitten_speech.local import LocalModel

    options = {"pins": pins, "threads": threads, "device": "cpu", "lm_decode": "ternary", "audio_decode": audio_decode}
    with display() as shown, contextlib.redirect_stdout(sys.stderr):
        local = LocalModel(weights, options | {"text": "reference"}, shown)
        shown.step("Loading")
        engine = local.load()
        from kitten_speech.bench.compare import compare

        shown.step("Timing")
        found = compare(engine, local.root, fixture, rounds, shown)
    if as_json:
        print(json.dumps(found, indent=1))
        return
    limits = found["limits"]
    print(f"{found['processor']}, {found['threads']} threads, {found['isa']}{', stand-in weights' * local.standin}")
    print(f"Measured limits: {limits['bytes'] / 1e9:.1f} GB/s read, {limits['operations'] / 1e9:.0f} GOP/s in int16")
    print(f"{fixture}: {found['tokens']} tokens, {found['audio_s']:.1f} s of audio; medians of {rounds} rounds")
    rows = [("STAGE", "KITTENML", "OURS", "RATIO", "OURS, OF THE LIMIT")]
    for name, stage in found["stages"].items():
        bound = {"bytes": "memory bandwidth", "operations": "multiply rate"}.get(stage["bound"])
        share = f"{stage['share']:.0%} of the {bound}" if bound else ""
        rows.append((name, f"{stage['kittenml']:.2f} s", f"{stage['ours']:.2f} s", f"{stage['ratio']:.1f}", share))
    print_table(rows)
