"""The `book` command, which makes an audiobook."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kitten_speech.audio.encode import FILE_FORMATS
from kitten_speech.cli import flags
from kitten_speech.cli.console import clock, display, note, print_table
from kitten_speech.errors import RequestError, SpeechError

if TYPE_CHECKING:
    from kitten_speech.book.containers import Cover
    from kitten_speech.book.plan import PlannedChapter
    from kitten_speech.documents.document import Document

DEFAULT_LUFS = -18.0
CHARS_AT_ONCE = 900  # about a minute of speech, which is what a kill can cost


def book(
    *,
    file: Annotated[Path, Argument(metavar="FILE", help="EPUB, DOCX, PDF, HTML, Markdown or plain text.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="PATH", help="An .m4b file, or a folder for MP3s. Default: FILE's name.m4b."),
    ] = None,
    list_only: Annotated[bool, Option("--list", help="Show the chapters and their expected length.")] = False,
    chapters: Annotated[str | None, Option(metavar="NUMBERS", help="Only these, as in 2-5,7.")] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="Default: the book's own.")] = None,
    author: Annotated[str | None, Option(metavar="TEXT", help="Default: the book's own.")] = None,
    cover: Annotated[Path | None, Option(metavar="FILE", help="A picture. Default: an EPUB's own.")] = None,
    loudness: Annotated[float, flags.loudness("Default: -18.")] = DEFAULT_LUFS,
    encoding: flags.Encoding = None,
    choices: Annotated[flags.Values, flags.request(without=("seed", "max_tokens"))],
    seed: Annotated[int, Option(metavar="N", min=0, max=2**32, help="Another one speaks all the book anew.")] = 0,
    workers: flags.Workers = None,
    ray: flags.Ray = None,
    weights: flags.Weights = None,
    options: Annotated[flags.Values, flags.options("batch", "model", "pins", "normalize", "lexicon", "device")],
    threads: flags.ThreadsPerWorker = None,
) -> None:
    """Make an audiobook. Run it again to resume, or to speak only what has changed."""
    from kitten_speech.batch.cluster import Cluster
    from kitten_speech.batch.manifest import RowMaker
    from kitten_speech.batch.run import Batch
    from kitten_speech.book.assemble import PART_FORMAT, Assembler, Tags
    from kitten_speech.book.plan import choose, plan
    from kitten_speech.documents.chapters import chapters_of
    from kitten_speech.documents.read import read_document
    from kitten_speech.local import LocalModel, with_model_for_voice
    from kitten_speech.request import Request

    output = output or Path(f"{file.stem}.m4b")
    options = with_model_for_voice(options, choices.get("voice")) | {"text": "clean", "threads": threads or None}
    with display() as shown:
        local = LocalModel(weights, options | {"warm_voices": []}, shown)
        request = Request.parse({"input": "A", **choices})  # each part will put its own input in
        local.capabilities().refuse_unknown_settings(request)
        local.capabilities().check(request.model_copy(update={"voice": ""}))
        parts_folder = None if list_only else _parts_folder(output, file)
        shown.step("Reading")
        document = read_document(file, encoding, shown)
        document.title = title or document.title or file.stem
        whole_book = plan(chapters_of(document), request.speed)
        chosen = choose(whole_book, chapters)
    if parts_folder is None:
        _print_chapters(chosen, request.speed)
        return

    tags = Tags(document.title, author or document.author, _cover(cover, document))
    with display() as shown, Cluster(ray) if ray else contextlib.nullcontext() as cluster:
        local = LocalModel(weights, options | {"warm_voices": []}, shown)
        shown.step("Fetching")
        maker, rows = RowMaker(local), {}
        for part in (part for chapter in chosen for part in chapter.parts):
            part_seed = (seed << 32) + part.seed  # the book's seed, above the part's own 32 bits
            own = {"input": part.input, "voice": part.voice or request.voice, "seed": part_seed}
            rows[part.id] = maker.row(part.id, request.model_copy(update=own))
        if maker.offered.invents_voices and not all(row.cloned for row in rows.values()):
            raise RequestError(
                f"{local.entry.name} would invent a voice for each paragraph. "
                "Speak a sample with `say`, save its voice with `clone`, and name that with --voice."
            )
        batch = Batch.of(parts_folder, local, cluster, workers, format=PART_FORMAT, chars_at_once=CHARS_AT_ONCE)
        shown.step("Speaking")
        tally = batch.run(list(rows.values()), file, shown)
        if tally["failed"]:
            raise SpeechError(f"{tally['failed']} parts failed, so {output} was not written. The others are kept.")

        shown.step("Joining")
        assembler = Assembler(parts_folder, maker.offered.sample_rate, loudness, tags, shown)
        if output.is_dir():
            seconds = assembler.write_mp3s(output, chosen, whole_book)
        else:
            seconds = assembler.write_m4b(output, chosen)
        batch.remove_all_but({part.id for chapter in whole_book for part in chapter.parts})
    note(f"Wrote {output}: {clock(seconds)}. Parts: {tally['spoken']} spoken, {tally['kept']} up to date.")
    note(f"They are kept in {parts_folder} for the next run. Delete that folder when the book is final.")


def _parts_folder(output: Path, source: Path) -> Path:
    """Check the output, and name the folder for its spoken parts. That is hidden, so that players do not list it."""
    suffix = output.suffix.lower().removeprefix(".")
    is_one_file = suffix in ("m4b", "m4a") and not output.is_dir()
    if output.resolve() == source.resolve():
        raise RequestError(f"that would overwrite {source}, the book itself. Name another output.")
    if not is_one_file and not output.is_dir() and (output.exists() or suffix in (*FILE_FORMATS, "mp4")):
        raise RequestError(f"cannot write a book as {output}. Name an .m4b file, or a folder for MP3s.")
    folder = output if output.is_dir() else output.parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RequestError(f"cannot write {output}: its folder is missing or read-only.")
    return output.with_name(f".{output.name}.parts") if is_one_file else output / ".parts"


def _cover(path: Path | None, document: "Document") -> "Cover | None":
    from kitten_speech.book.containers import read_cover
    from kitten_speech.text.decode import read_bytes

    data = read_bytes(path) if path else document.cover
    cover = None if data is None else read_cover(data)
    if path and not cover:
        raise RequestError(f"{path} is not a picture that can be read. Use JPEG or PNG.")
    if data and not cover:
        note("Warning: the book's cover is not a picture that can be read. Give one with --cover.")
    return cover


def _print_chapters(chapters: "list[PlannedChapter]", speed: float) -> None:
    lengths = [chapter.expected_seconds(speed) for chapter in chapters]
    rows = [[str(each.number), clock(seconds), each.title] for each, seconds in zip(chapters, lengths, strict=True)]
    print_table([["CHAPTER", "ABOUT", "TITLE"], *rows, ["all", clock(sum(lengths)), ""]])
