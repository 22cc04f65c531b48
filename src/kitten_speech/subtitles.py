"""Subtitles, cut from the words and their times."""

import html
import itertools
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Literal

import regex

from kitten_speech.files import atomic
from kitten_speech.pipeline import Segment
from kitten_speech.text import splitting
from kitten_speech.text.markup import without_markup
from kitten_speech.text.written import find_words

Kind = Literal["srt", "vtt"]
LINE_CHARS, MAX_CUE_S = 42, 7
LINGER_S = 0.3  # after its last word, if there is room
_AFTER_A_CLAUSE = regex.compile(rf"(?:[\p{{Terminal_Punctuation}}\u2026\u2013\u2014)]){splitting.CLOSERS}\s*$")
# SRT has no escapes, so what a player would take for a tag, a time or a code such as {\an8} gets its wide form.
_LOOK_ALIKES = str.maketrans("<>{}\\", "\uff1c\uff1e\uff5b\uff5d\uff3c")


@dataclass(frozen=True)
class Cue:
    """A word with the marks and the space that follow it, or several of those."""

    text: str
    start: float
    end: float


def write_subtitles(audio: Path, kind: Kind, segments: Sequence[Segment], rate: int) -> Path:
    """Beside the audio, under its name."""
    path, cues = audio.with_suffix(f".{kind}"), [cue for segment in segments for cue in cues_of(segment, rate)]
    with atomic(path) as scratch:
        scratch.write_text(_vtt(cues) if kind == "vtt" else _srt(cues), encoding="utf-8")
    return path


def cues_of(segment: Segment, rate: int) -> list[Cue]:
    """Each is a sentence, or a part of one, on one line or two."""
    if not segment.samples:
        return []
    cues = [cue for sentence in _sentences(segment, rate) for cue in _cut_to_fit(sentence)]
    next_starts = [*(cue.start for cue in cues[1:]), segment.end / rate]
    return [
        replace(cue, end=max(min(cue.end + LINGER_S, next_start, cue.start + MAX_CUE_S - 0.001), cue.start + 0.001))
        for cue, next_start in zip(cues, next_starts, strict=False)
    ]


def _sentences(segment: Segment, rate: int) -> Iterator[list[Cue]]:
    lines = map(without_markup, segment.written.split("\n"))
    sentences = [_words_with_marks(sentence) for line in lines for sentence in splitting.sentences(line)]
    texts = [text for sentence in sentences for text in sentence]
    if segment.words is not None and len(segment.words) == len(texts):
        times = iter([(word.start, word.end) for word in segment.words])
    else:
        times = _shared_by_length(texts, segment.start / rate, segment.end / rate)
    for sentence in filter(None, sentences):
        yield [piece for text in sentence for piece in _no_longer_than_a_line(Cue(text, *next(times)))]


def _words_with_marks(sentence: str) -> list[str]:
    starts = [word.start() for word in find_words(sentence)]
    return [sentence[start:end] for start, end in itertools.pairwise([0, *starts[1:], len(sentence)]) if starts]


def _shared_by_length(texts: Sequence[str], start: float, end: float) -> Iterator[tuple[float, float]]:
    edges = list(itertools.accumulate(map(splitting.length, texts), initial=0.0))
    return itertools.pairwise(start + (end - start) * edge / max(edges[-1], 1) for edge in edges)


def _no_longer_than_a_line(word: Cue) -> list[Cue]:
    if len(word.text.rstrip()) <= LINE_CHARS:
        return [word]
    pieces = textwrap.wrap(word.text, LINE_CHARS, drop_whitespace=False)
    times = _shared_by_length(pieces, word.start, word.end)
    return [Cue(piece, *span) for piece, span in zip(pieces, times, strict=True) if piece.strip()]


def _cut_to_fit(words: Sequence[Cue]) -> list[Cue]:
    text, start, end = _on_lines(words), words[0].start, words[-1].end
    if text is not None and (end - start <= MAX_CUE_S or len(words) == 1):
        return [Cue(text, start, end)]
    cut = _best_cut(words, range(1, len(words)))
    return _cut_to_fit(words[:cut]) + _cut_to_fit(words[cut:])


def _on_lines(words: Sequence[Cue]) -> str | None:
    """None if they need more than two."""
    if len(_text(words)) <= LINE_CHARS:
        return _text(words)
    cuts = [at for at in range(1, len(words)) if max(len(_text(words[:at])), len(_text(words[at:]))) <= LINE_CHARS]
    if not cuts:
        return None
    cut = _best_cut(words, cuts)
    return f"{_text(words[:cut])}\n{_text(words[cut:])}"


def _best_cut(words: Sequence[Cue], allowed: Sequence[int]) -> int:
    """Nearest to the middle, and after a punctuation mark unless that would leave a lone word."""
    after_a_mark = [at for at in allowed if 1 < at < len(words) - 1 and _AFTER_A_CLAUSE.search(words[at - 1].text)]
    return min(after_a_mark or allowed, key=lambda at: abs(len(_text(words[:at])) - len(_text(words[at:]))))


def _text(words: Sequence[Cue]) -> str:
    return "".join(word.text for word in words).strip()


def _srt(cues: Sequence[Cue]) -> str:
    import srt

    subtitles = [
        srt.Subtitle(number, _time(cue.start), _time(cue.end), cue.text.translate(_LOOK_ALIKES))
        for number, cue in enumerate(cues, 1)
    ]
    return str(srt.compose(subtitles, reindex=False))


def _vtt(cues: Sequence[Cue]) -> str:
    import srt
    import webvtt

    def clock(seconds: float) -> str:
        return str(srt.timedelta_to_srt_timestamp(_time(seconds))).replace(",", ".")

    captions = [
        webvtt.Caption(clock(cue.start), clock(cue.end), html.escape(cue.text, quote=False), str(number))
        for number, cue in enumerate(cues, 1)
    ]
    return str(webvtt.WebVTT(captions=captions).content)


def _time(seconds: float) -> timedelta:
    return timedelta(milliseconds=round(1000 * seconds))
