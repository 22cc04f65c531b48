"""The `book` command, which makes an audiobook."""

import contextlib
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kitten_speech.cli import flags
from kitten_speech.cli.console import clock, display, note, print_omissions, print_table
from kitten_speech.cli.language import for_a_document, spoken_language
from kitten_speech.errors import RequestError, SpeechError, error_list, quoted

if TYPE_CHECKING:
    from kitten_speech.book.containers import Cover
    from kitten_speech.book.output import Destination
    from kitten_speech.book.plan import PlannedChapter
    from kitten_speech.documents.document import Document
    from kitten_speech.text.blocks import Block, Role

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
    left_out: flags.LeftOut = False,
    chapters: Annotated[str | None, Option(metavar="NUMBERS", help="Only these, as in 2-5,7.")] = None,
    depth: Annotated[
        int | None, Option(metavar="N", min=1, help="How many levels of titles start a chapter. Default: as suits it.")
    ] = None,
    include: flags.Include = None,
    skip: flags.Skip = None,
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
    from kitten_speech.book.foreign import language_of_part, without_foreign_words
    from kitten_speech.book.output import BookOutput, Destination
    from kitten_speech.book.plan import choose, places, plan
    from kitten_speech.core.request import Request
    from kitten_speech.documents import skipping
    from kitten_speech.documents.announcements import announced
    from kitten_speech.documents.chapters import Chapter, chapters_of
    from kitten_speech.documents.read import read_document
    from kitten_speech.models.resolve import configure
    from kitten_speech.pipeline.prepare import prepare
    from kitten_speech.text.clean import omissions_in

    selection = skipping.Selection.parse(include, skip)
    inputs = [*flags.input_files(options, choices), *([("the cover", cover)] if cover else [])]
    options |= {"text": "clean", "threads": threads or None, "warm_voices": []}
    with display() as shown:
        model = configure(weights, options, choices.get("voice"), choices.get("language"))
        request = Request.parse({"input": "A", **choices})  # each part will put its own input in
        prepare(request.model_copy(update={"voice": "", "language": ""}), model)  # the voice may not be fetched yet
        where = None if list_only or left_out else Destination(output, file, inputs)
        shown.step("Reading")
        document = read_document(file, encoding, shown)
        document.title = title or document.title or file.stem
        model, choices = for_a_document(document.language, model, choices, weights, options)
        request = Request.parse({"input": "A", **choices})
        skipped = skipping.skip(document, selection, is_a_book=True)
        narrated = announced(chapters_of(document, depth), spoken_language(model, choices))
        speakable = without_foreign_words(narrated, request, model, document.omissions.append, shown)
        whole_book = plan(speakable, request.speed)
        chosen = choose(whole_book, chapters)
    if where is None:
        _print_chapters(chosen, request.speed)
        _print_skipped(skipped)
        omissions = [*document.omissions, *omissions_in(part.input for each in whole_book for part in each.parts)]
        if left_out:
            print()
            print_omissions(omissions)
        elif any(each.text.strip() for each in omissions):
            note("Some text is left out. Add --left-out to see which, and why.")
        return

    if skipped:
        note(f"Skipped: {', '.join(skipped)}. --list shows that text, and --include speaks it.")
    unspoken = plan([Chapter(0, kind, blocks) for kind, blocks in skipped.items()], request.speed)
    files = BookOutput(where, document.title, whole_book, chosen, unspoken)
    tags = Tags(document.title, author or document.author, _cover(cover, document))
    with display() as shown, Cluster(ray) if ray else contextlib.nullcontext() as cluster:
        shown.step("Fetching")
        maker, rows = RowMaker(model, shown), {}
        language_in = functools.cache(lambda voice: language_of_part(voice, request, model))
        for part in (part for chapter in chosen for part in chapter.parts):
            part_seed = (seed << 32) + part.seed  # the book's seed, above the part's own 32 bits
            own = {"input": part.input, "voice": part.voice or request.voice, "seed": part_seed}
            own["language"] = language_in(part.voice)
            rows[part.id] = maker.row(part.id, request.model_copy(update=own), may_retake=True)
        if model.capabilities.invents_voices and not all(row.prepared.voice.cloned for row in rows.values()):
            raise RequestError(
                f"{model.info.name} would invent a voice for each paragraph. "
                "Speak a sample with `say`, save its voice with `clone`, and name that with --voice."
            )
        batch = Batch.of(where.parts, model, shown, cluster, workers, format=PART_FORMAT, chars_at_once=CHARS_AT_ONCE)
        shown.step("Speaking")
        files.begin()
        place = places(chosen)
        tally = batch.run(list(rows.values()), where.inputs, shown, place.__getitem__)
        _check_all_spoken(where, place)

        shown.step("Joining")
        files.check_again()
        assembler = Assembler(where.parts, model.capabilities.sample_rate, loudness, tags, shown)
        if where.is_one_file:
            seconds = assembler.write_m4b(where.path, chosen, files.writing)
        else:
            seconds = assembler.write_mp3s(files.files, len(whole_book), files.writing)
        files.remove_old_tracks()
        batch.remove(files.obsolete_parts())
    note(f"Wrote {where.path}: {clock(seconds)}. Parts: {tally['spoken']} spoken, {tally['kept']} up to date.")
    note(f"They are kept in {where.parts} for the next run. Delete that folder when the book is final.")


def _check_all_spoken(where: "Destination", places: dict[str, str]) -> None:
    """Fail if a part has failed, or was cut short in every take. `places` says where each part is."""
    from kitten_speech.batch.results import is_cut, read_results
    from kitten_speech.batch.run import CUT_SHORT

    results, faults = read_results(where.parts), []
    for name, place in places.items():
        if is_cut(results[name]):
            faults.append(f"{place}: {CUT_SHORT} Run the command again for other seeds, or shorten the sentence.")
        elif results[name]["error"]:
            faults.append(f"{place}: {results[name]['error']}")
    if faults:
        raise SpeechError(error_list(f"{where.path} was not written, since parts failed. The others are kept.", faults))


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


def _print_skipped(skipped: "dict[Role, list[Block]]") -> None:
    rows = []
    for kind, blocks in skipped.items():
        words = [word for block in blocks for word in block.text.split()]
        rows.append([kind, str(len(words)), quoted(" ".join(words[:20]))])
    if rows:
        print()
        print_table([["SKIPPED", "WORDS", "STARTS WITH"], *rows])


def _print_chapters(chapters: "list[PlannedChapter]", speed: float) -> None:
    lengths = [chapter.expected_seconds(speed) for chapter in chapters]
    rows = [[str(each.number), clock(seconds), each.title] for each, seconds in zip(chapters, lengths, strict=True)]
    print_table([["CHAPTER", "ABOUT", "TITLE"], *rows, ["all", clock(sum(lengths)), ""]])
