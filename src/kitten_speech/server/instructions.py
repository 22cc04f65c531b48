"""Writes a client's `instructions` into the text, as LocalRouter does for a tool with the option of that name."""

import re
from typing import Any

from kitten_speech.core.options import INSTRUCTIONS_SLOT
from kitten_speech.core.request import MAX_INSTRUCTIONS_CHARS, Request
from kitten_speech.errors import RequestError, quoted

CONTROL = re.compile(r"[\x00-\x1f\x7f]|<\|")
OPENING = re.compile(r"[ \t\r\n]*(<\|.*?\|>)*")  # white space and tags such as a speaker's, which stay first


def with_instructions(request: Request, template: str) -> Request:
    """Return the request with its instructions moved to the front of its input."""
    instructions = request.instructions.strip()
    text = request.input
    if instructions and text.strip():
        _check(instructions, template)
        filled = template.replace(INSTRUCTIONS_SLOT, instructions)
        text = OPENING.sub(lambda opening: opening[0] + filled, text, count=1)
    return request.model_copy(update={"input": text, "instructions": ""})


def in_the_given_text(given: str, sent: str, words: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Count the words' offsets in the text that the client gave. Those of the instructions have no place in it."""
    opening = OPENING.match(given)
    assert opening is not None
    start, size = opening.end(), len(sent) - len(given)

    def moved(word: dict[str, Any]) -> dict[str, Any]:
        if not size or "offset" not in word or word["offset"] + word["length"] <= start:
            return word
        first, end = max(word["offset"] - size, start), word["offset"] + word["length"] - size
        if end > first:
            return word | {"offset": first, "length": end - first}
        return {name: value for name, value in word.items() if name not in ("offset", "length")}

    return list(map(moved, words))


def _check(instructions: str, template: str) -> None:
    if len(instructions) > MAX_INSTRUCTIONS_CHARS:
        raise RequestError(
            f"instructions are too long ({len(instructions)} characters). Allowed: {MAX_INSTRUCTIONS_CHARS}."
        )
    if control := CONTROL.search(instructions):
        raise RequestError(f"instructions must be one line of plain text, without {quoted(control[0])}.")
    delimiters = set(template.replace(INSTRUCTIONS_SLOT, "")) - {" "}
    if clashes := delimiters & set(instructions):
        raise RequestError(f"instructions cannot hold {min(clashes)!r}, because they are written as {template!r}.")
