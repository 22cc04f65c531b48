"""Kitten TTS 2's markup, which passes through to the model, and timed pauses, which do not."""

import regex

from kitten_speech.errors import NothingToSpeak, RequestError

EMOTIONS = "mundane nervous tender angry excited stern sad contemplative surprised joyful".split()  # noqa: SIM905
EVENTS = "pause sigh gasp laugh giggle sob scoff growl um gulp".split()  # noqa: SIM905
MAX_PAUSE_S = 60

EMOTION = regex.compile(rf"\[(?i:{'|'.join(EMOTIONS)})\]")
TAG = regex.compile(rf"{EMOTION.pattern}|<(?i:{'|'.join(EVENTS)})>")
EMPHASIS = regex.compile(r"\(\(\(([^()]{1,400})\)\)\)")
MARKUP = regex.compile(f"{TAG.pattern}|{EMPHASIS.pattern}")
PAUSE = regex.compile(
    r"""(?i)(?|\[pause(?: ?[:=] ?| )([0-9]*\.?[0-9]+) ?(ms|s|secs?|seconds?)?\]"""
    r"""|<break\s+time=["']?([0-9]*\.?[0-9]+)(ms|s)["']?\s*/?>)"""
)


def pause_seconds(found: regex.Match[str]) -> float:
    seconds = float(found[1]) / (1000 if (found[2] or "").lower() == "ms" else 1)
    if seconds > MAX_PAUSE_S:
        raise RequestError(f"a pause of {seconds:g} s is too long. Allowed: up to {MAX_PAUSE_S} s.")
    return seconds


def without_markup(text: str) -> str:
    """For a model that would read the tags aloud, and for subtitles."""
    return regex.sub(r" (?=[.,!?])(?!.\w)", "", " ".join(EMPHASIS.sub(r"\1", TAG.sub(" ", text)).split()))


def has_words(text: str) -> bool:
    """An emotion tag says how to speak, so alone it is nothing to speak. <laugh> is."""
    return any(character.isalnum() for character in EMOTION.sub("", text))


def nothing_to_speak() -> NothingToSpeak:
    return NothingToSpeak("input has nothing to speak. It needs at least one letter or digit.")
