"""Gives what stands in quotation marks a voice of its own, by writing [voice:NAME] tags around it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex

from kitten_speech.documents.chapters import Chapter
from kitten_speech.text import source
from kitten_speech.text.blocks import MASK, Block, find, has_words, last_emotion, masked
from kitten_speech.text.chunk.splitting import ensure_end_punctuation
from kitten_speech.text.passage import VoiceChange

MAX_PARAGRAPHS = 30  # of one quotation
_SINGLE = "'\u2018\u201a"  # whose closing marks are apostrophes too
_CLOSERS = {
    '"': '"\u201d',
    "\u201c": '\u201d"',
    "\u201e": '\u201c\u201d"',  # German, Polish
    "\u201d": "\u201d",  # Swedish
    "\u00ab": "\u00bb",
    "\u00bb": "\u00ab\u00bb",  # German, Finnish
    "\u2039": "\u203a",
    "\u203a": "\u2039",
    "\u300c": "\u300d",
    "\u300e": "\u300f",
    "'": "'\u2019",
    "\u2018": "\u2019'",
    "\u201a": "\u2018\u2019",
}
_ELISIONS = "tis twas twere twill twould em n cause cos bout til till fore round neath ere im er ave ad e un kay scuse"
_ELISION = rf"(?:(?:{'|'.join(_ELISIONS.split())})\b|[0-9]{{2}}s?\b(?![^'\u2019]{{0,20}}['\u2019](?!\w)))"
_AT_A_WORD_S_START = rf"(?<![^\s(\[*_:\u2013\u2014{MASK}-])"
_BEFORE_A_WORD = r"(?=[^\s,;:!?)])"
_OPENER = regex.compile(
    r"[\u201e\u300c\u300e]|(?<!\u201e[^\u201c\u201d\n]{0,400})\u201c(?!\s|$)|(?<!\w)[\u00ab\u2039]"
    rf"|{_AT_A_WORD_S_START}(?:[\"\u201d\u00bb\u203a\u201a]|['\u2018](?!{_ELISION})){_BEFORE_A_WORD}"
)
_CAPITAL_ELISION = regex.compile(rf"(?=\p{{Lu}})(?i:{_ELISION})")
_ENDS_SPEECH = regex.compile(r"(?<=[.,;:!?\u2026\u2013\u2014\"\u201d*_-])")
_MAY_BE_AN_APOSTROPHE = regex.compile(r"(?i)(?<=s|in|\b(?:o|an|n|th|t|ol))")
# Speech, and no title, that seems to end at the apostrophe of "the boys' hats".
_UP_TO_A_PLURAL = regex.compile(r"(?<=^|[.,:!?] )\S+ .* \p{Ll}+(?:s|in).")
_MARKS_AFTER = regex.compile(r"(?: ?[.,;:!?\u2026)\u3001\u3002\uff0c])*+")
_Place = tuple[int, int]  # a paragraph's number, and an offset in it


def with_dialogue_voice(chapters: Sequence[Chapter], voice: str) -> list[Chapter]:
    tagger = _Tagger(voice)
    return [replace(chapter, blocks=list(tagger.tagged(chapter.blocks))) for chapter in chapters]


def quotations(paragraphs: Sequence[str]) -> list[list[tuple[int, int]]]:
    """List for each paragraph the start and the end of all that is quoted in it, with the marks."""
    found: list[list[tuple[int, int]]] = [[] for _ in paragraphs]
    number = at = 0
    while number < len(paragraphs):
        opener = _OPENER.search(paragraphs[number], at)
        if not opener:
            number, at = number + 1, 0
            continue
        start, end = opener.start(), _end(paragraphs, number, opener)
        if end is None:
            at = opener.end()
            continue
        while number < end[0]:
            found[number].append((start, len(paragraphs[number])))
            number, start = number + 1, 0
        marks = _MARKS_AFTER.match(paragraphs[number], end[1])
        at = marks.end() if marks else end[1]
        found[number].append((start, at))
    return found


def _end(paragraphs: Sequence[str], first: int, opener: regex.Match[str]) -> _Place | None:
    """Find where a quotation ends. None if the mark opens none.

    Over several paragraphs, English opens each again, French may start each with the closing mark, and German has none.
    """
    mark = opener[0]
    end, next_start = _end_in(paragraphs[first], opener.end(), mark)
    is_opened_again = mark in _SINGLE and first + 1 < len(paragraphs) and paragraphs[first + 1].startswith(mark)
    if end is not None and not (is_opened_again and _UP_TO_A_PLURAL.fullmatch(opener.string, opener.start(), end)):
        return first, end
    if _CAPITAL_ELISION.match(paragraphs[first], opener.end()) and mark in _SINGLE:
        return None
    unclosed = None if mark in _SINGLE else (first, next_start or len(paragraphs[first]))
    has_no_marks = False  # one of the later paragraphs
    for number in range(first + 1, min(first + MAX_PARAGRAPHS, len(paragraphs))):
        text = paragraphs[number]
        is_marked = text.startswith(mark) or (mark == "\u00ab" and text.startswith("\u00bb"))
        if next_start is not None or (is_marked and has_no_marks):
            break
        has_no_marks = not is_marked
        end, next_start = _end_in(text, int(is_marked), mark)
        if end is not None and (is_marked or mark not in _SINGLE or _ENDS_SPEECH.match(text, end - 1)):
            return number, end
    return unclosed


def _end_in(text: str, start: int, mark: str) -> tuple[int | None, int | None]:
    """Find the end of the closing mark in a paragraph, or else where the same mark opens another quotation."""
    doubtful: list[int] = []
    next_start = None
    for found in regex.compile(f"[{_CLOSERS[mark]}{mark}]").finditer(text, start):
        at = found.start()
        opens = _OPENER.match(text, at) is not None
        if opens and found[0] == mark:
            next_start = at
            break
        if found[0] not in _CLOSERS[mark]:
            continue
        if mark not in _SINGLE:
            if found[0] != '"' or not (opens or text[at - 1].isdigit()):  # but for the inches of: "a 5" nail"
                return at + 1, None
        elif text[at + 1 : at + 2].isalnum() or text[at - 1].isspace():
            continue
        elif _ENDS_SPEECH.match(text, at):
            return at + 1, None
        if not opens:
            doubtful.append(at)
    if mark in _SINGLE and _CAPITAL_ELISION.match(text, start):
        doubtful = []
    doubtful.sort(key=lambda at: _MAY_BE_AN_APOSTROPHE.match(text, at) is not None)
    return (doubtful[0] + 1, None) if doubtful else (None, next_start)


class _Tagger:
    """Follows the text's own voices and emotions, which go on after a quotation."""

    def __init__(self, voice: str) -> None:
        self._dialogue_voice = voice
        self._voice = self._emotion = ""
        self._follows_a_tag = False

    def tagged(self, blocks: Sequence[Block]) -> Iterator[Block]:
        self._emotion = ""
        for kind, group in itertools.groupby(blocks, lambda block: block.kind):
            run = list(group)
            announces_a_note = [*(block.note_on is not None for block in run[1:]), False]  # by quoting the text
            plain = [
                "" if kind == "heading" or announces else masked(block.text)
                for block, announces in zip(run, announces_a_note, strict=True)
            ]
            for block, quoted in zip(run, quotations(plain), strict=True):
                text = source.join(self._stretches(block.text, quoted))
                yield replace(block, text=source.single_spaced(text).strip())

    def _stretches(self, text: str, quoted: Sequence[tuple[int, int]]) -> Iterator[str]:
        done = 0
        for start, end in quoted:
            before, quotation = self._passed(text[done:start]), text[start:end]
            done = end
            has_its_own_voice = self._follows_a_tag or find(VoiceChange, quotation)
            if has_its_own_voice or not has_words(quotation):
                yield before + self._passed(quotation)
                continue
            opening = self._tag(self._dialogue_voice)
            quotation = self._passed(quotation)
            goes_on = regex.compile(r"\W*+\w").match(text, end) is not None
            yield ensure_end_punctuation(before, ",") if has_words(before) else before
            yield opening
            yield ensure_end_punctuation(quotation, ",") if goes_on and not _is_ended(quotation) else quotation
            yield self._tag(self._voice)
        yield self._passed(text[done:])

    def _passed(self, text: str) -> str:
        since = text
        for _, end, change in find(VoiceChange, text)[-1:]:
            self._voice, self._emotion, self._follows_a_tag, since = change.voice, "", True, text[end:]
        self._emotion = last_emotion(since) or self._emotion
        self._follows_a_tag = self._follows_a_tag and not (has_words(since) or not self._voice)
        return text

    def _tag(self, voice: str) -> str:
        return " " + source.typed(f"[voice:{voice}]", VoiceChange(voice)) + " " + last_emotion(self._emotion)


def _is_ended(quotation: str) -> bool:
    """Tell whether it has a last mark, which in French stands before a space."""
    return regex.search(r"[\p{Terminal_Punctuation}\u2026]\W*$", quotation[-8:]) is not None
