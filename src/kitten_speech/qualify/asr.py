"""Checks by ear, with a recognizer, that an exception's audio says what the reference's says."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import httpx2
import jiwer
import soundfile

from kitten_speech.audio.clip import loud_frames
from kitten_speech.checks import similar_length
from kitten_speech.engines.whisper import DEFAULT_WHISPER, Whisper
from kitten_speech.errors import SpeechError
from kitten_speech.text.markup import without_markup

EXTRA_WER = 0.05  # or one word, in a short text
USABLE_WER = 0.5  # above this the reference itself is not understood, and a comparison would mean nothing
EXTRA_SILENCE = 0.15

Recognize = Callable[[Path, str], str]


def recognizer(url: str | None, model: str | None) -> Recognize:
    """A daemon's /v1/audio/transcriptions, or else a local Whisper."""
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
    """The errors, and the words in `text`. "$12.50" and "twelve dollars fifty cents" count as the same."""
    from transformers.models.whisper.english_normalizer import BasicTextNormalizer, EnglishTextNormalizer

    normalize = EnglishTextNormalizer({}) if language == "en" else BasicTextNormalizer()
    wanted = normalize(without_markup(text))
    counts = jiwer.process_words(wanted, normalize(heard))
    return counts.substitutions + counts.deletions + counts.insertions, len(wanted.split())


def compare(
    recognize: Recognize, fixture: Mapping[str, Any], languages: Mapping[str, str], reference: Path, ours: Path
) -> Iterator[tuple[str, bool, str]]:
    """Each check's name, verdict and detail. `languages` has each voice's language."""
    language = languages.get(fixture.get("voice", ""), "en")
    errors, seconds, silence = [], [], []  # the reference's, then ours
    for path in (reference, ours):
        try:
            samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        except soundfile.SoundFileError:
            raise SpeechError(f"cannot read {path}. Name the folder that the gate wrote.") from None
        wrong, words = word_errors(fixture["input"], recognize(path, language), language)
        errors.append(wrong)
        seconds.append(max(len(samples), 1) / rate)
        silence.append(1 - float(loud_frames(samples.mean(1), rate).sum()) / 50 / seconds[-1])
    yield "the reference's words", errors[0] <= USABLE_WER * words, f"WER {errors[0] / words:.1%}"
    yield "words", errors[1] <= errors[0] + max(1, EXTRA_WER * words), f"WER {errors[1] / words:.1%}"
    yield "duration", *similar_length(seconds[1], seconds[0])
    yield "silence", silence[1] <= silence[0] + EXTRA_SILENCE, f"{silence[1]:.0%}; the reference has {silence[0]:.0%}"
