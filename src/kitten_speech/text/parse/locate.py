"""Finds the places of markdown-it's tokens. It tells only a block's lines, so their text is looked for in those."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kitten_speech.text import source
from kitten_speech.text.normalize.spans import compiled

if TYPE_CHECKING:
    from markdown_it.token import Token


def locate(tokens: Sequence["Token"], text: str) -> Iterator["Token"]:
    """Yield the tokens of `text`, each with its strings as they stand in it."""
    edges = [0, *(found.end() for found in compiled(r"\n").finditer(text)), len(text)]

    def lines(first: int, last: int) -> list[str]:
        return [text[start:end] for start, end in itertools.pairwise(edges[first : last + 1])]

    number_end = 0  # of the last item, since one line may start several lists
    for token in tokens:
        first, last = token.map or (0, 0)
        if token.type == "inline":
            written = _in_lines(token.meta.get("written", token.content), lines(first, last))
            token.content = token.meta["rewrite"](written) if "rewrite" in token.meta else written
            token.children = _located_inline(token.children or [], token.content)
        elif token.type == "fence":
            token.info = _in_lines(token.info, lines(first, first + 1))
            token.content = _in_lines(token.content, lines(first + 1, last))
        elif token.type == "list_item_open" and token.info:
            start = text.find(token.info, max(number_end, edges[first]))
            number_end = start + len(token.info)
            token.info = text[start:number_end]
        yield token


def _in_lines(content: str, lines: Sequence[str]) -> str:
    """Place each line of `content`, which lacks the marks of its containers, in its own of `lines`."""
    if len(lines) == 1:
        return source.find_in(lines[0], content)
    return source.join(map(source.find_in, lines, source.split(compiled(r"(?<=\n)"), content)))


def _located_inline(tokens: Sequence["Token"], text: str) -> list["Token"]:
    """Place the tokens of one block's `text`, and join the texts that are neighbours."""
    joined: list[Token] = []
    for is_text, group in itertools.groupby(_each_located(tokens, text), lambda token: token.type == "text"):
        neighbours = list(group)
        if is_text and len(neighbours) > 1:
            neighbours[0].content = source.join(token.content for token in neighbours)
        joined += neighbours[:1] if is_text else neighbours
    return joined


def _each_located(tokens: Sequence["Token"], text: str) -> Iterator["Token"]:
    position = 0
    flat = text.replace("\n", " ")  # as a code span has it

    def take(written: str) -> str:
        """Take the next occurrence, which is the token's own: between two tokens stand only spaces and marks."""
        nonlocal position
        start = flat.find(written.replace("\n", " "), position)
        if start < 0:
            return written
        position = start + len(written)
        own = text[start:position]
        return own if own == written else source.sub(compiled(r"\n"), " ", own)

    is_an_address = False
    for token in tokens:
        if token.markup == "autolink":
            is_an_address = token.type == "link_open"
            take("<" if is_an_address else "")
        elif is_an_address:  # whose escapes the parser has decoded
            token.content = source.in_place_of(text[position : text.index(">", position)], token.content)
        elif token.type == "text_special":  # an entity or an escape
            token.type, token.content = "text", source.in_place_of(take(token.markup), token.content)
        elif token.type == "code_inline":
            take(token.markup)
            token.content = take(token.content)
            take(token.markup)
        elif token.type == "image":
            take("![")
            token.children = _located_inline(token.children or [], take(token.content))
        elif token.type == "link_open":
            take("[")
        elif token.content:
            written = take(token.content)
            rewrite = token.meta.get("rewrite")
            token.content = rewrite(written) if rewrite else written
        position = token.meta.get("end", position)
        yield token
