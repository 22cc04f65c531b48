"""The files that `say` writes. They are checked before the work, and only -o may replace one of the user's."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kitten_speech.audio.encode import Encoder, encoding, format_of
from kitten_speech.core.words import timestamps_file
from kitten_speech.errors import RequestError
from kitten_speech.pipeline.subtitles import Kind, subtitle_paths, subtitles_file
from kitten_speech.pipeline.utterance import Utterance
from kitten_speech.system.files import (
    STDOUT,
    NamedPath,
    check_distinct,
    check_writable,
    is_stream,
    open_stream,
    output_file,
    real_path,
    sha256,
)
from kitten_speech.system.ledger import Ledger

DASH = Path("-")
DEFAULT_STEM = "speech"


class Outputs:
    def __init__(
        self,
        audio: Path | None,
        format: str | None,
        subtitles: Kind | None,
        timestamps: Path | None,
        inputs: Sequence[NamedPath],
    ) -> None:
        self._inputs = inputs
        self._named_with_o = audio is not None
        self._audio = STDOUT if audio == DASH else audio or Path(f"{DEFAULT_STEM}.{format or 'wav'}")
        self._timestamps = STDOUT if timestamps == DASH else timestamps
        self._subtitles = subtitles
        if self._audio.is_dir():
            raise RequestError(f"{self._audio} is a folder. Name a file, such as {self._audio / 'speech.wav'}.")
        self._format = format_of(self._audio, format or "wav")
        if format not in (None, self._format):
            raise RequestError(f"{self._audio} does not end in .{format}. Change its name, or leave --format out.")
        self._sidecars = subtitle_paths(self._audio) if self._audio.suffix else {}
        self.is_streamed = is_stream(self._audio)
        self.audio_name = "standard output" if self._audio == STDOUT else str(self._audio)
        self._check()
        has_subtitles = any(path.is_file() for path in self._sidecars.values())
        self._old_audio = sha256(self._audio) if has_subtitles and self._audio.is_file() else None

    def _check(self) -> None:
        """Refuse an output that cannot be written, or that would destroy an input, another output or a user's file."""
        if self._audio == STDOUT and (sys.stdout.isatty() or self._subtitles):
            raise RequestError("-o - needs a pipe or a redirection, and cannot have subtitles. Name a file.")
        if self._audio == self._timestamps == STDOUT:
            raise RequestError("the audio and the timestamps cannot both go to standard output. Name a file for one.")
        if self._subtitles and not self._sidecars:
            raise RequestError(f"subtitles cannot go beside {self._audio}. Name a file.")
        subtitles = self._sidecars[self._subtitles] if self._subtitles else None
        wanted = {"the audio": self._audio, "the subtitles": subtitles, "the timestamps": self._timestamps}
        outputs = [(what, path) for what, path in wanted.items() if path]
        for _, path in outputs:
            check_writable(path)
        check_distinct(self._inputs, outputs)
        if not self._named_with_o:
            _check_replaceable(self._audio, "Move it, or name the output with -o.")
        if subtitles:
            _check_replaceable(subtitles, "Move it, or give the audio another name with -o.")
        if self._timestamps:
            _check_replaceable(self._timestamps, "Move it, or name another file.")

    @contextmanager
    def audio(self, rate: int, *, keep_peaks: bool) -> Iterator[Encoder]:
        with ExitStack() as stack:
            if self.is_streamed:
                sink = stack.enter_context(open_stream(self._audio))
            else:
                # Only a file with the default name can be replaced without -o, so only that needs a record.
                writing = _recorded if self._audio.stem == DEFAULT_STEM else output_file
                sink = stack.enter_context(stack.enter_context(writing(self._audio)).open("wb"))
            with encoding(sink, self._format, rate, rewind=not self.is_streamed, keep_peaks=keep_peaks) as encoder:
                yield encoder

    def finish(self, utterance: Utterance) -> None:
        """Write the files that go with the audio, and remove the subtitles of the audio that it has replaced."""
        is_the_same_audio = self._old_audio is not None and self._old_audio == sha256(self._audio)
        for kind, path in self._sidecars.items():
            if kind == self._subtitles:
                with _recorded(path, self._audio.name) as scratch:
                    scratch.write_bytes(subtitles_file(kind, utterance.segments, utterance.sample_rate))
            elif not is_the_same_audio and self._is_stale(path):
                path.unlink()
        if self._timestamps:
            with _recorded(self._timestamps) as scratch:
                scratch.write_bytes(timestamps_file(utterance.words or []))

    def _is_stale(self, subtitles: Path) -> bool:
        """Tell whether these are our subtitles of other speech. Those of a.wav stay when a.mp3 is written beside it."""
        target = real_path(subtitles)
        written = _ledger(target).find(target) if target.is_file() else None
        if written is None or written.origin is None or any(real_path(path) == target for _, path in self._inputs):
            return False
        return written.origin == self._audio.name or not self._audio.with_name(written.origin).exists()


def _ledger(target: Path) -> Ledger:
    """Return the ledger of the folder that `target` is in. Each user has their own, since all may write to /tmp."""
    return Ledger(target.with_name(f".kitten-speech-say.{os.getuid()}"), target.parent)


def _check_replaceable(path: Path, remedy: str) -> None:
    if not is_stream(path):
        target = real_path(path)
        _ledger(target).check_replaceable(target, remedy)


@contextmanager
def _recorded(path: Path, audio_name: str | None = None) -> Iterator[Path]:
    """Do as `output_file`, and record the file. Subtitles are recorded with the name of their audio."""
    if is_stream(path):
        with output_file(path) as scratch:
            yield scratch
        return
    target = real_path(path)
    ledger = _ledger(target)
    with ledger.writing(target, audio_name) as scratch:
        yield scratch
    ledger.save()
