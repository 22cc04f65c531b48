"""Cuts raw text into pieces that can be read one at a time, so that speech need not wait for the rest."""

from collections.abc import Iterable, Iterator

import regex

from kitten_speech.text.splitting import LONGEST, SENTENCE_END, cuts, fitting_cut

PIECE_CHARS = 4096
_LINE_ENDS_BLOCK = regex.compile(r"\n[ \r]*\n|(?m:^ *(?:#+|[-*+]|\d+[.)]) .*\n)")
_OPEN = regex.compile(r"(?ms)^ *(```|~~~).*?(?:^ *\1|\Z)|<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\2>|\Z)")
_UNFINISHED_MARKUP = regex.compile(r"\(\(\([^()]{0,80}$")


def pieces(text: str) -> Iterator[str]:
    """A long text, cut between paragraphs where it can be."""
    start = 0
    while len(text) - start > 8 * PIECE_CHARS:
        head = text[start : start + 8 * PIECE_CHARS]
        spans = [found.span() for found in _OPEN.finditer(head)]
        ends = (found.end() for pattern in (r"\n\s*\n", SENTENCE_END, r"\s") for found in regex.finditer(pattern, head))
        usable = (at for at in ends if at >= PIECE_CHARS and not any(low < at < high for low, high in spans))
        cut = next(usable, len(head))
        yield head[:cut]
        start += cut
    yield text[start:]


class SentenceBuffer:
    """Gives out each sentence as soon as its end is certain. How the text is cut into fragments makes no difference."""

    def __init__(self) -> None:
        self._waiting = ""

    def add(self, fragment: str) -> Iterator[str]:
        self._waiting += fragment
        while cut := _first_end(self._waiting[: 3 * LONGEST]):
            sentence, self._waiting = self._waiting[:cut], self._waiting[cut:].lstrip()
            yield sentence.strip()

    @property
    def rest(self) -> str:
        return self._waiting.strip()


def finished_sentences(fragments: Iterable[str]) -> Iterator[str]:
    buffer = SentenceBuffer()
    for fragment in fragments:
        yield from buffer.add(fragment)
    yield buffer.rest


def _first_end(text: str) -> int:
    # A space after a mark settles it. A mark that needs no space waits for one more character, a closing quote.
    ends = cuts(SENTENCE_END, text + "x" * text[-1:].isspace()) + [
        found.end() for found in _LINE_ENDS_BLOCK.finditer(text)
    ]
    ends = [at for at in ends if not _UNFINISHED_MARKUP.search(text[:at])]
    return min(ends) if ends else fitting_cut(text) or len(text) if len(text) == 3 * LONGEST else 0
