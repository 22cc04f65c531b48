"""Cuts a text into sections or sentences that can be read one by one, so that speech need not wait for the rest."""

from collections.abc import Callable, Iterable, Iterator

import regex

from kitten_speech.text import source
from kitten_speech.text.blocks import MASK, masked
from kitten_speech.text.chunk.splitting import LONGEST, SENTENCE_END, cuts, fitting_cut
from kitten_speech.text.normalize.spans import compiled
from kitten_speech.text.omission import OnOmission, ignore_omission
from kitten_speech.text.parse import markup
from kitten_speech.text.parse.hidden import HiddenFilter, without_hidden
from kitten_speech.text.parse.prose import Prose

SECTION_CHARS = 4096
_MAX_SECTION_CHARS = 8 * SECTION_CHARS
_WINDOW = 3 * LONGEST  # the most that arriving text waits for an end
_LINE_ENDS_BLOCK = r"\n[ \r]*\n|(?m:^ *+(?:(?:#+|[-*+]|\d+[.)]) .*|\|.*|---+\s?)\n)"
# Neither word can change how the other is read, as a number, a symbol or a short name such as "Dr" or "Mon" could.
_BETWEEN_PLAIN_WORDS = (
    r"(?<!\S)(?:[\p{Ll}'\u2019]++|\p{Lu}\p{Ll}{4,}+|I|The|An?|It|We|S?[Hh]e) "
    r"(?=(?:\p{L}\p{Ll}|[aI] )[\p{Ll}'\u2019]*+(?:(?<= )|[,.!?]?\s))"
)
_FENCE = r"(?ms)^ *+(```|~~~).*?(?:^ *\1|\Z)"
_IN_A_PARAGRAPH = r"(?!\n[ \r]*\n)"
# Each matches from the start of something that is still open to the end of the text.
_UNFINISHED = "|".join(
    (
        r"\(\(\([^()]{0,400}\Z",
        rf"\[(?:{_IN_A_PARAGRAPH}[^\[\]]){{0,400}}\Z",
        r"\]\([^()\n]{0,400}\Z",
        r"\\\((?:(?!\\\)).){0,700}\Z|\\\[(?:(?!\\\]).){0,700}\Z|\\begin\{(?:(?!\\end\{).){0,700}\Z",
        r"\$\$[^$]*\$\$(*SKIP)(*FAIL)|\$\$[^$]{0,700}\Z",
        r"(?<![\w$])\$[^$\n]*\$(*SKIP)(*FAIL)|(?<![\w$])\$(?=[a-z\\])[^$\n]{0,400}\Z",
        r"`[^`\n]*`(*SKIP)(*FAIL)|(?<!`)`[^`\n]{1,400}\Z",
        rf"~~[^\s~](?:{_IN_A_PARAGRAPH}(?!~~).){{0,1000}}+(?:~~(*SKIP)(*FAIL)|\Z)",
        r"<\w[\w:-]*\s[\w\s:-]*=[^<>]{0,600}\Z",
        r"<(?:sub|phoneme|say-as)\s[^<>]*>[^<]{0,200}\Z",
    )
)


def sections(text: str, on_omission: OnOmission = ignore_omission) -> Iterator[str]:
    """Yield what is visible of a whole text. A long one is cut between paragraphs where it can be."""
    if not isinstance(text, Prose):
        text = source.SourceText(without_hidden(text, on_omission))
    same_kind = type(text)
    start = 0
    while len(text) - start > _MAX_SECTION_CHARS:
        end = start + _end_of_section(masked(text[start : start + _MAX_SECTION_CHARS]))
        yield same_kind(text[start:end])
        start = end
    yield same_kind(text[start:])


def _end_of_section(text: str) -> int:
    """Find a paragraph's end past SECTION_CHARS, else a sentence's, else a word's, with no markup open around it."""
    fences = [found.span() for found in compiled(_FENCE).finditer(text)]
    for pattern in (r"\n\s*\n", SENTENCE_END, r"\s"):
        not_before = SECTION_CHARS
        first_open = 0
        for found in regex.finditer(pattern, text):
            end = found.end()
            if end < not_before or any(opening < end < closing for opening, closing in fences):
                continue
            if not _is_unfinished(text[end - _WINDOW : end]):
                return end
            first_open = first_open or end
            not_before = end + (end - first_open) // 8  # a look is slow, and all the text may be open brackets
    return len(text)


class Unfinished(source.SourceText):
    """The start or the middle of a sentence."""


class SentenceBuffer:
    """Gives out each sentence as soon as its end is certain.

    How the text is cut into fragments makes no difference, unless a lone </think> shows too late that it was thinking.
    """

    def __init__(self, may_cut_after: Callable[[str], bool] | None = None) -> None:
        """With `may_cut_after`, which takes the text so far, it also gives out plain words, as `Unfinished`."""
        self._may_cut_after = may_cut_after
        self._hidden = HiddenFilter()
        self._waiting = ""
        self._received = 0  # characters

    def add(self, fragment: str) -> list[str]:
        visible = self._hidden.add(source.located(fragment, self._received))
        self._received += len(fragment)
        return self._take_sentences(visible)

    def end(self) -> list[str]:
        """The sentences that were still waiting."""
        sentences = self._take_sentences(self._hidden.add("", is_last=True))
        return [*sentences, self._waiting.strip()]

    def _take_sentences(self, visible: str) -> list[str]:
        text = visible if self._hidden.takes_back else self._waiting + visible
        plain = str(text)  # which is quicker to cut
        start = 0
        sentences: list[str] = []
        while visible and (start := _past_spaces(text, start)) < len(text):
            window = plain[start : start + _WINDOW]
            sentence_end = _first_end(window)
            word_end = self._first_word_end(window[:sentence_end] if sentence_end else window)
            if word_end:
                sentences.append(Unfinished(text[start : start + word_end].strip()))
                start += word_end
            elif sentence_end:
                sentences.append(text[start : start + sentence_end].strip())
                start += sentence_end
            else:
                break
        self._waiting = text[start:]
        return sentences

    def _first_word_end(self, text: str) -> int:
        if self._may_cut_after is None:
            return 0
        ends = (found.end() for found in compiled(_BETWEEN_PLAIN_WORDS).finditer(text))
        return next((at for at in ends if not _is_unfinished(text[:at]) and self._may_cut_after(text[:at])), 0)


def finished_sentences(fragments: Iterable[str], may_cut_after: Callable[[str], bool] | None = None) -> Iterator[str]:
    buffer = SentenceBuffer(may_cut_after)
    for fragment in fragments:
        yield from buffer.add(fragment)
    yield from buffer.end()


def _past_spaces(text: str, start: int) -> int:
    found = compiled(r"\S").search(text, start)
    return found.start() if found else len(text)


def _is_unfinished(text: str) -> bool:
    return compiled(f"(?s){_UNFINISHED}").search(text) is not None


def _with_tags_masked(text: str) -> str:
    pronounced = r"<(?P<tag>sub|say-as)\s[^<>]*>[^<>]{0,200}</(?P=tag)>"
    return compiled(f"{pronounced}|{markup.TAG.pattern}").sub(lambda found: MASK * len(found[0]), text)


def _first_end(text: str) -> int:
    """Find the end of the first sentence or block. 0 if there is none yet."""
    # A space after a mark settles it. A mark that needs no space waits for one more character, a closing quote.
    text = _with_tags_masked(text)
    ends = cuts(SENTENCE_END, text + "x" if text[-1].isspace() else text)
    ends += [found.end() for found in compiled(_LINE_ENDS_BLOCK).finditer(text)]
    if end := next((at for at in sorted(ends) if not _is_unfinished(text[:at])), 0):
        return end
    if len(text) < _WINDOW:
        return 0
    return fitting_cut(text) or len(text)
