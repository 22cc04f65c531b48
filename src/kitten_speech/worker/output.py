"""A job's files. A job that fails or is cancelled leaves none, and changes none."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from kitten_speech.audio.encode import encoding
from kitten_speech.audio.wav import HEADER_BYTES, Samples, wav
from kitten_speech.core.job import Job
from kitten_speech.core.words import Word, timestamps_file
from kitten_speech.errors import SpeechError
from kitten_speech.pipeline.utterance import Utterance
from kitten_speech.system.files import atomic, scratch_beside
from kitten_speech.worker.protocol import AUDIO, WORDS


def write_speech(
    utterance: Utterance,
    folder: Path,
    job: Job,
    *,
    keep_float: bool,
    on_audio: Callable[[int], None],
    by_sentence: bool = False,
) -> list[str]:
    """Speak into the job's folder, and return the files' names, the audio's first.

    While a stream grows, `on_audio` is told how many bytes of samples it has. With `by_sentence`, the audio grows
    like a stream's and stays after a failure, since the sentences before that may not have been read yet.
    """
    files = {}
    words: Sequence[Word] | None
    with _explaining_os_errors(folder), ExitStack() as undo_on_failure:
        if utterance.request.stream or by_sentence:
            if not by_sentence:
                undo_on_failure.enter_context(_restored_on_failure(folder / AUDIO))
            pieces = _stream(utterance, folder / AUDIO, on_audio, keep_pieces=keep_float)
            words = utterance.words
        else:
            speech = utterance.collect()
            pieces = [speech.samples]
            words = speech.words
            files[AUDIO] = wav(speech.samples, utterance.sample_rate)
        if keep_float:
            chunks = [{"text": s.text, "tokens": list(s.tokens), "samples": s.samples} for s in utterance.segments]
            files["speech.f32"] = np.concatenate(pieces).astype("<f4").tobytes()
            files["speech.chunks.json"] = json.dumps({"format": 1, "chunks": chunks}).encode()
        if utterance.request.word_timestamps:
            files[WORDS] = timestamps_file(words or [])
        job.check()
        write_files(folder, files)
    return list(dict.fromkeys([AUDIO, *files]))


def _stream(utterance: Utterance, path: Path, on_audio: Callable[[int], None], *, keep_pieces: bool) -> list[Samples]:
    pieces = []
    with path.open("wb") as sink, encoding(sink, "wav", utterance.sample_rate, rewind=True) as encoder:
        for piece in utterance:
            encoder.write(piece)
            on_audio(path.stat().st_size - HEADER_BYTES)  # by name, which fails if the folder has gone
            if keep_pieces:
                pieces.append(piece)
    path.stat()  # raises if the file was removed while it was written
    return pieces


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Write the files so that none appears until all are written, and the first appears last."""
    with ExitStack() as stack:
        for name, content in files.items():
            stack.enter_context(atomic(folder / name)).write_bytes(content)


@contextmanager
def _restored_on_failure(path: Path) -> Iterator[None]:
    """Keep an older file under another name until the stream, which is written in place, is whole."""
    older = scratch_beside(path)
    with suppress(FileNotFoundError):
        path.rename(older)
    try:
        yield
    except BaseException:
        path.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            older.rename(path)
        raise
    older.unlink(missing_ok=True)


@contextmanager
def _explaining_os_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SpeechError(f"cannot write the job's files ({error}). Check the disk of {folder}.") from None
