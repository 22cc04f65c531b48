"""Limits on a request's text."""

from kitten_speech.core.capabilities import Capabilities
from kitten_speech.errors import RequestError
from kitten_speech.text.parse import markup

MAX_PAUSES_S = 600  # in a text of up to MAX_INPUT_CHARS, which could otherwise ask for hours of silence


def check_pauses(total_s: float) -> None:
    if total_s > MAX_PAUSES_S:
        raise RequestError(f"the pauses are too long in all. Allowed: {MAX_PAUSES_S} s.")


def check_text_so_far(text: str, capabilities: Capabilities) -> None:
    """Hold a text that arrives in parts to the limits of one that comes whole."""
    capabilities.check_length(len(text))
    check_pauses(sum(map(markup.pause_seconds, markup.PAUSE.finditer(text))))
