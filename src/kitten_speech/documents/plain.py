"""Markdown, and plain text, which is read as Markdown once its chapters and paragraphs are marked."""

import regex
import yaml

from kitten_speech.documents.chapters import looks_like_a_heading
from kitten_speech.documents.document import Block, Document, text_block
from kitten_speech.documents.hyphens import Hyphens
from kitten_speech.documents.margins import Line
from kitten_speech.documents.pages import blocks_of
from kitten_speech.text import feed
from kitten_speech.text.blocks import structured_blocks

WRAPPED_CHARS = 120  # a text with longer lines has a paragraph on each
_FRONT_MATTER = regex.compile(r"(?s)---[ \t]*\n(.{1,8000}?)\n(?:---|\.\.\.)[ \t]*\n")


def read_markdown(text: str) -> Document:
    blocks = []
    for each in (each for piece in feed.pieces(text) for each in structured_blocks(piece)):
        if each.is_rule:
            blocks.append(Block("scene_break"))
        elif block := text_block(each.text, "heading" if each.heading_level else "paragraph", each.heading_level):
            blocks.append(block)
    facts = _front_matter(text)
    return Document(blocks, title=facts.get("title", ""), author=facts.get("author", ""))


def read_plain_text(text: str) -> Document:
    if "\f" in text.strip():  # pages, as pdftotext writes them
        return Document([each.block for each in blocks_of(_pages(text))])
    lines = Hyphens([text]).mend(text).split("\n")
    is_wrapped = sum(len(line) > WRAPPED_CHARS for line in lines) < 0.1 * sum(bool(line.strip()) for line in lines)
    marked = []
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        follows_an_end = not regex.search(r"[\w,]$", before.strip()) or not is_wrapped
        if looks_like_a_heading(line.strip()) and follows_an_end and not looks_like_a_heading(after.strip()):
            line = f"\n{line.strip()}\n"
        marked.append(line)
    document = read_markdown(("\n" if is_wrapped else "\n\n").join(marked))
    facts = dict(regex.findall(r"(?m)^(Title|Author): (.+)$", text[:3000]))  # as Project Gutenberg's texts start
    document.title, document.author = facts.get("Title", document.title), facts.get("Author", document.author)
    return document


def _front_matter(text: str) -> dict[str, str]:
    found = _FRONT_MATTER.match(text)
    try:
        fields = yaml.load(found[1], yaml.BaseLoader) if found else None  # which makes only strings, lists and maps
    except (yaml.YAMLError, RecursionError):
        return {}
    facts = {}
    for name, value in fields.items() if isinstance(fields, dict) else ():
        values = value if isinstance(value, list) else [value]
        facts[name] = ", ".join(each for each in values if isinstance(each, str))
    return facts


def _pages(text: str) -> list[list[Line]]:
    """With the places that a typewriter would give the lines."""
    pages = []
    for number, page in enumerate(text.split("\f")):
        rows = [(row, line.rstrip()) for row, line in enumerate(page.split("\n")) if line.strip()]
        pages.append(
            [
                Line(line.strip(), number, 12 * row, 6 * (len(line) - len(line.lstrip())), 6 * len(line), 10)
                for row, line in rows
            ]
        )
    return pages
