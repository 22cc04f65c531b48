"""The markup that a block of words may hold, once Markdown, HTML and SSML have been read.

Kitten TTS 2's tags and emphasis, and pronunciations, pass through to a model that takes them. The rest never does.
"""

import html

import regex

from kitten_speech.errors import NothingToSpeak, RequestError
from kitten_speech.text import source
from kitten_speech.text.parse.ticks import CROSS, TICK
from kitten_speech.text.passage import Pause, VoiceChange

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
VOICE = regex.compile(r"(?i)\[voice ?: ?(?P<name>[^\[\]\n]{0,400})\]:?")
BREAK = regex.compile(f"{PAUSE.pattern}|{VOICE.pattern}")

MAX_ANNOTATED_CHARS, MAX_FORMULA_CHARS = 200, 700  # so that either fits into a chunk
PRONUNCIATION = regex.compile(r"\[(?P<written>[^\[\]]{1,200})\]\(/(?P<ipa>[^/]{1,200})/\)")
RESPELLING = regex.compile(r'<sub alias="(?P<alias>[^"<>]{0,400})">(?P<written>[^<>]{0,200})</sub>')
SAY_AS = regex.compile(
    r'<say-as interpret-as="(?P<kind>[\w:-]{0,30})" format="(?P<format>[\w-]{0,30})">(?P<written>[^<>]{1,200})</say-as>'
)
FORMULA = regex.compile(rf"\\\((?P<latex>(?:(?!\\\().){{1,{MAX_FORMULA_CHARS}}}?)\\\)")
UNCUT = (MARKUP, PAUSE, PRONUNCIATION, RESPELLING, SAY_AS, FORMULA)  # no chunk ends inside these

_SQUARE_BRACKET, _ANGLE_BRACKET = regex.compile(r"[\[\]]"), regex.compile("[<>]")
_SPACE_BEFORE_A_MARK = regex.compile(r" (?=[.,!?])(?!.\w)")
# Typed stand-ins for IPA's own characters. A syllable's dot or a tie would be heard as a stop, or not be known.
_IPA = str.maketrans({"'": "\u02c8", ",": "\u02cc", ":": "\u02d0", "g": "\u0261"} | dict.fromkeys("./[]()\u0361\u035c"))


def pronunciation(written: str, ipa: str) -> str:
    return "[" + source.sub(_SQUARE_BRACKET, "", written) + f"](/{' '.join(ipa.translate(_IPA).split())}/)"


def respelling(written: str, alias: str) -> str:
    return f'<sub alias="{html.escape(alias)}">' + source.sub(_ANGLE_BRACKET, " ", written) + "</sub>"


def say_as(written: str, kind: str, format: str) -> str:
    kind, format = (regex.sub(r"[^\w-]", "", each)[:30].lower() for each in (kind, format))
    return f'<say-as interpret-as="{kind}" format="{format}">' + source.sub(_ANGLE_BRACKET, " ", written) + "</say-as>"


def as_written(text: str) -> str:
    """Remove what says how to pronounce the words, and keep the words."""
    for pattern in (PRONUNCIATION, RESPELLING, SAY_AS):
        text = source.sub(pattern, r"\g<written>", text)
    return source.sub(FORMULA, r"\g<latex>", text)


def as_break(tag: str) -> Pause | VoiceChange:
    """Read a tag that BREAK matches."""
    if found := PAUSE.fullmatch(tag):
        return Pause(pause_seconds(found), tag)
    found = VOICE.fullmatch(tag)
    assert found is not None
    return VoiceChange(found["name"].strip(), tag)


def pause_seconds(found: regex.Match[str]) -> float:
    number, unit = found.groups("")
    seconds = float(number) / 1000 if unit.lower() == "ms" else float(number)
    if seconds > MAX_PAUSE_S:
        raise RequestError(f"a pause of {seconds:g} s is too long. Allowed: up to {MAX_PAUSE_S} s.")
    return seconds


def without_markup(text: str) -> str:
    """Remove the tags and the emphasis, for subtitles and for a model that would read them aloud."""
    text = source.sub(EMPHASIS, r"\1", source.sub(TAG, " ", text))
    return source.sub(_SPACE_BEFORE_A_MARK, "", source.single_spaced(text).strip())  # which a tag has left


def last_emotion(text: str) -> str:
    """Find the emotion tag that is in force at the end of a text. Empty if there is none."""
    tags = EMOTION.findall(text)
    return str(tags[-1]) if tags else ""


def with_emotion_of(before: str, text: str) -> str:
    """Carry the emotion that is in force at the end of `before` over to `text`, unless that starts with its own."""
    emotion = last_emotion(before)
    return f"{emotion} {text}" if emotion and not EMOTION.match(text) else text


def has_words(text: str) -> bool:
    """An emotion tag says how to speak, so alone it is nothing to speak. <laugh> is."""
    return any(character.isalnum() or character in (TICK, CROSS) for character in EMOTION.sub("", text))


def nothing_to_speak() -> NothingToSpeak:
    return NothingToSpeak("input has nothing to speak. It needs at least one letter or digit that is not left out.")
