"""A voice that is a weighted mix of others, written as af_bella(2)+af_sky(1)."""

import re

from kitten_speech.errors import RequestError, quoted

MAX_PARTS = 16
_PART = re.compile(r"\s*([^()+]+?)\s*(?:\(\s*([0-9]{1,9}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})\s*\))?\s*")


def is_blend(name: str) -> bool:
    return "+" in name or "(" in name


def parse_blend(name: str) -> list[tuple[str, float]]:
    """Return each voice and its weight, which is 1 where none is written. A plain name is a blend of one."""
    written = name.split("+")
    found = [_PART.fullmatch(part[:200]) for part in written[:MAX_PARTS]]
    parts = [(each[1], float(each[2] or 1)) for each in found if each]
    if len(parts) < len(written) or not any(weight for _, weight in parts):
        raise RequestError(
            f"{quoted(name)} is no blend of voices. Write up to {MAX_PARTS} names with positive weights, "
            "as in af_bella(2)+af_sky(1)."
        )
    return parts


def voices_in(name: str) -> list[str]:
    """List the voices of a blend, or the name itself. It refuses nothing."""
    return [part.partition("(")[0].strip() for part in name.split("+")[:MAX_PARTS]]


def format_blend(parts: list[tuple[str, float]]) -> str:
    return "+".join(f"{name}({f'{weight:.9f}'.rstrip('0').rstrip('.')})" for name, weight in parts)
