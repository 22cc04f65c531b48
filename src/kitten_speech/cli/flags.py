"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Model = Annotated[str | None, Option(metavar="NAME", help="See `kitten-speech models`. Default: kitten-tts-2.")]
Weights = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        help="A folder made by fetch or standin, or a small model's own. Default: the cache, filled as needed.",
    ),
]
PinsFile = Annotated[
    Path | None, Option(metavar="FILE", help="Another pins file. Default: the folder's pins.json, else the project's.")
]
Threads = Annotated[int | None, Option(metavar="N", help="CPU threads. Default: one per core.")]
Device = Annotated[Literal["auto", "cpu", "cuda"] | None, Option(help="Default: a GPU if there is one.")]
LmDecode = Annotated[
    Literal["eager", "ternary", "graphs"] | None,
    Option(help="eager is kittenml, bit for bit. Default: ternary on a CPU, eager on a GPU."),
]
