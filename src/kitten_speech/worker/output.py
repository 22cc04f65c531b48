"""A job's files. A job that fails or is cancelled leaves none."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from kitten_speech.audio.encode import encoding
from kitten_speech.audio.wav import wav
from kitten_speech.errors import SpeechError
from kitten_speech.files import atomic
from kitten_speech.job import Job
from kitten_speech.pipeline import Utterance

AUDIO = "speech.wav"


def write_speech(utterance: Utterance, folder: Path, job: Job, *, keep_float: bool) -> list[str]:
    """Returns the files' names, the audio's first."""
    files = {}
    with _removed_on_failure(folder / AUDIO):
        if utterance.request.stream:
            pieces = []
            with (folder / AUDIO).open("wb") as sink, encoding(sink, "wav", utterance.sample_rate, rewind=True) as out:
                for piece in utterance:
                    out.write(piece)
                    if keep_float:
                        pieces.append(piece)
        else:
            pieces = [utterance.collect().samples]
            files[AUDIO] = wav(pieces[0], utterance.sample_rate)
        if keep_float:
            chunks = [{"text": s.text, "tokens": list(s.tokens), "samples": s.samples} for s in utterance.segments]
            files["speech.f32"] = np.concatenate(pieces).astype("<f4").tobytes()
            files["speech.chunks.json"] = json.dumps({"format": 1, "chunks": chunks}).encode()
        job.check()
        write_files(folder, files)
    return list(dict.fromkeys([AUDIO, *files]))


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Nothing appears until all are written, and the first appears last."""
    with ExitStack() as stack:
        for name, content in files.items():
            stack.enter_context(atomic(folder / name)).write_bytes(content)


@contextmanager
def _removed_on_failure(path: Path) -> Iterator[None]:
    existed = path.exists()
    try:
        yield
    except BaseException as error:
        if not existed:
            path.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise SpeechError(f"cannot write the job's files ({error}). Check the disk of {path.parent}.") from None
        raise
