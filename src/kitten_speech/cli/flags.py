"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Text = Annotated[str | None, Argument(help="The text, or - to read it from standard input.")]
File = Annotated[Path | None, Option("--file", "-f", metavar="FILE", help="Read the text from a file, of any length.")]
Voice = Annotated[str | None, Option(metavar="NAME", help="See `kitten-speech voices`. Or a cloned voice's file.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="stable (the default) or expressive.")]
Speed = Annotated[float | None, Option(metavar="X", help="0.5 to 2, for the small models.")]
Format = Literal["wav", "mp3", "flac", "opus", "aac", "pcm"]
Subtitles = Annotated[Literal["srt", "vtt"] | None, Option(help="Also write subtitles, beside the audio.")]

Model = Annotated[str | None, Option(metavar="NAME", help="See `kitten-speech models`. Default: kitten-tts-2.")]
Weights = Annotated[
    Path | None,
    Option(metavar="DIR", help="A folder made by fetch or standin, or a small model's own. Default: the cache."),
]
PinsFile = Annotated[
    Path | None, Option(metavar="FILE", help="Another pins file. Default: the folder's pins.json, else the project's.")
]
Threads = Annotated[int | None, Option(metavar="N", help="CPU threads. Default: one per core.")]
Device = Annotated[Literal["auto", "cpu", "cuda"] | None, Option(help="Default: a GPU if there is one.")]
LmDecode = Annotated[
    Literal["eager", "ternary", "graphs"] | None,
    Option(help="eager is kittenml's own. Default: ternary on a CPU, eager on a GPU."),
]
AudioDecode = Annotated[
    Literal["reference", "tuned"] | None, Option(help="reference is kittenml's own. Default: tuned with ternary.")
]
StreamPolicy = Annotated[
    Literal["off", "grow", "fixed"] | None, Option(help="Stream inside a chunk: sooner, but not the same samples.")
]
TextMode = Annotated[
    Literal["clean", "reference"] | None,
    Option("--text", help="clean (the default) reads Markdown and every script. reference is kittenml's own."),
]
Normalize = Annotated[
    Literal["auto", "locale", "on", "off"] | None,
    Option(help="Spell out numbers: for English voices (auto), in the voice's language, always in English, or never."),
]


def normalize_option(flag: str | None) -> str | bool | None:
    return {"on": True, "off": False}.get(flag or "", flag)
