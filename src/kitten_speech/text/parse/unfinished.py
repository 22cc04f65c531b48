"""Asks Markdown's parser what is still open at the end of a text, so that the text is not cut there."""

import functools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from kitten_speech.text.blocks import MASK
from kitten_speech.text.normalize.spans import compiled
from kitten_speech.text.parse import markdown

if TYPE_CHECKING:
    from markdown_it.token import Token

_MAY_OPEN = r"[\[\]$`~<\\]|\(\(\("
# What the parser has left as text, though more text could still close it. The limits end the wait.
_OPENING = "|".join(
    (
        r"\(\(\([^()]{0,400}",
        r"\[[^\[\]\n]{0,400}",
        r"\]\([^()\n]{0,400}",
        r"(?s:\\(?:[(\[]|begin\{)(?:(?!\\[)\]]|\\end\{).){0,700})",
        r"(?<![^\s:])\$\$[^$]{0,700}",
        r"(?<![\w$])\$[a-z\\][^$\n]{0,400}",
        r"(?<!`)`[^`\n]{1,400}",
        r"~~[^\s~](?:(?!~~).){0,1000}",
        r"<\w[\w:-]*\s[\w\s:-]*=[^<>]{0,600}",
        r"<(?:sub|phoneme|say-as)\s[^<>]*>[^<]{0,200}",
    )
)
_EXACT_LOOKS = 8  # after these, each look skips an eighth of the stretch that has been open


def first_closed(text: str, ends: Iterable[int], reach: int) -> int:
    """Return the first of `ends` at which no markup of the last `reach` characters is open. 0 if there is none."""
    first = not_before = looks = 0
    for end in ends:
        if end < not_before:
            continue
        if not is_unfinished(text[max(end - reach, 0) : end]):
            return end
        first, looks = first or end, looks + 1
        if looks >= _EXACT_LOOKS:  # a look is slow, and all the text may be open brackets
            not_before = end + (end - first) // 8
    return 0


@functools.lru_cache(256)  # arriving text asks again with each fragment
def is_unfinished(text: str) -> bool:
    """Tell whether a link, a formula, a tag or the like has begun and not ended."""
    if not compiled(_MAY_OPEN).search(text):
        return False
    blocks = ["".join(_left_over(token.children)) for token in markdown.tokens(text) if token.children]
    ends_its_paragraph = compiled(r"\n[ \r]*\n\s*\Z").search(text)
    return compiled(rf"(?:{_OPENING})\Z").search("\n".join([*blocks, ""] if ends_its_paragraph else blocks)) is not None


def _left_over(tokens: Iterable["Token"]) -> Iterator[str]:
    """Yield a block's text and tags as they are written, and a mask for all else that the parser has read."""
    for token in tokens:
        if token.type == "text_special":
            yield token.markup
        elif token.type in ("text", "tag"):
            yield token.content.replace("\n", " ")
        else:
            yield " " if token.type == "softbreak" else MASK


@functools.lru_cache(256)
def is_a_whole_block(line: str) -> bool:
    """Tell whether a line can be spoken without the next: it is blank, a heading, a rule, an item or a table's row."""
    first = markdown.block_tokens(line)[:1]
    return all(
        token.type in ("heading_open", "hr", "bullet_list_open", "ordered_list_open", "inline") for token in first
    )


class OpenFence:
    """Follows a text from cut to cut, so that what comes after a cut in a code block is still code."""

    def __init__(self) -> None:
        self.opening = ""  # the line that opens it again
        self._line = ""  # the start of the line under way

    def pass_over(self, text: str) -> None:
        lines, line_break, rest = (self._line + text).rpartition("\n")
        self._line = rest[:200]
        if line_break and ("```" in lines or "~~~" in lines):
            # A line that is indented stays in a list's item, so it is code just if a fence is open.
            tokens = markdown.block_tokens(f"{self.opening}{lines}\n{' ' * 40}{MASK}")
            self.opening = "".join(
                f"{each.markup}\n" for each in tokens if each.type == "fence" and each.content.endswith(MASK)
            )
