"""Checks by ear, with a recognizer, that an exception's audio says what the reference's says."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median
from typing import Any

import httpx2
import jiwer
import soundfile

from kitten_speech.audio.clip import FRAMES_PER_S, loud_frames
from kitten_speech.errors import SpeechError
from kitten_speech.models.whisper import DEFAULT_WHISPER, Whisper
from kitten_speech.text.parse.markup import read_emotions, without_markup
from kitten_speech.verify.checks import similar_length
from kitten_speech.verify.takes import Clips

EXTRA_WER = 0.05  # or one word, in a short text
USABLE_WER = 0.5  # above this the reference itself is not understood, and a comparison would mean nothing
EXTRA_SILENCE = 0.15  # as a share of the audio

Recognize = Callable[[Path, str], str]  # from an audio file and its language to the words heard


def recognizer(url: str | None, model: str | None) -> Recognize:
    """Return a daemon's /v1/audio/transcriptions, or else a local Whisper."""
    if url is None:
        return Whisper(model or DEFAULT_WHISPER).transcribe
    route = url.rstrip("/").removesuffix("/audio/transcriptions").removesuffix("/v1") + "/v1/audio/transcriptions"
    key = os.environ.get("KITTEN_SPEECH_API_KEY")

    def transcribe(path: Path, language: str) -> str:
        try:
            reply = httpx2.post(
                route,
                data={"language": language} | ({"model": model} if model else {}),
                files={"file": (path.name, path.read_bytes(), "audio/wav")},
                headers={"Authorization": f"Bearer {key}"} if key else {},
                timeout=600,
            )
            return str(reply.raise_for_status().json()["text"])
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError) as error:
            raise SpeechError(f"{route} did not transcribe {path.name}: {str(error).splitlines()[0]}") from None

    return transcribe


def word_errors(text: str, heard: str, language: str = "en") -> tuple[int, int]:
    """Return the number of errors, and of words in `text`.

    "$12.50" and "twelve dollars fifty cents" count as the same.
    """
    from transformers.models.whisper.english_normalizer import BasicTextNormalizer, EnglishTextNormalizer

    normalize = EnglishTextNormalizer({}) if language == "en" else BasicTextNormalizer()
    wanted = normalize(without_markup(read_emotions(text)))
    counts = jiwer.process_words(wanted, normalize(heard))
    return counts.substitutions + counts.deletions + counts.insertions, len(wanted.split())


def compare(
    recognize: Recognize, fixture: Mapping[str, Any], languages: Mapping[str, str], takes: Sequence[Clips]
) -> Iterator[tuple[str, bool, str]]:
    """Yield each check's name, verdict and detail, by the takes' medians. `languages` has each voice's language."""
    language = languages.get(fixture.get("voice", ""), "en")
    theirs = _medians([_measure(recognize, clip, fixture["input"], language) for clip, _ in takes])
    ours = _medians([_measure(recognize, clip, fixture["input"], language) for _, clip in takes])

    yield "the reference's words", theirs.wer <= USABLE_WER, f"WER {theirs.wer:.1%}"
    allowed_errors = theirs.errors + max(1, EXTRA_WER * ours.words)
    yield "words", ours.errors <= allowed_errors, f"WER {ours.wer:.1%}"
    yield "duration", *similar_length(ours.seconds, theirs.seconds)
    detail = f"{ours.silence:.0%}; the reference has {theirs.silence:.0%}"
    yield "silence", ours.silence <= theirs.silence + EXTRA_SILENCE, detail


@dataclass(frozen=True)
class _Measurements:
    """The measurements of one recording of a text."""

    errors: int
    words: int  # of the text
    seconds: float
    silence: float  # as a share of `seconds`

    @property
    def wer(self) -> float:
        return self.errors / max(self.words, 1)  # the normalizer drops fillers, so "Hmm." has no words


def _medians(takes: Sequence[_Measurements]) -> _Measurements:
    return _Measurements(*map(median, zip(*map(astuple, takes), strict=True)))


def _measure(recognize: Recognize, path: Path, text: str, language: str) -> _Measurements:
    try:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.SoundFileError:
        raise SpeechError(f"cannot read {path}. Name the folder that the gate wrote.") from None
    errors, words = word_errors(text, recognize(path, language), language)
    seconds = max(len(samples), 1) / rate
    loud_seconds = float(loud_frames(samples.mean(1), rate).sum()) / FRAMES_PER_S
    return _Measurements(errors, words, seconds, silence=1 - loud_seconds / seconds)
