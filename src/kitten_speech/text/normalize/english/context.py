"""Patterns for the words around a span, which several readers go by."""

from kitten_speech.text.normalize.spans import followed_by

_FUNCTION_WORDS = """
    a about above across after against ago along also always am an and are around as at away be because before behind
    below besides between both but by can could did do does down during each every for from goes had has have he her
    here his how i if in inside into is it its just last later left less long may means might more must next no not now
    of off on once only onto or our out outside over past per perhaps plus remains says seems she should since so than
    that the their then there these they this those though through thus to today too towards under unless until up upon
    us versus via was we were what when where whereas which while who will with within without would yes yet you your
    apart deep high tall thick wide
"""
FUNCTION_WORD = rf"(?i:{'|'.join(_FUNCTION_WORDS.split())})\b"
NOUN = rf" (?!{FUNCTION_WORD})\p{{L}}{{2}}"  # as near as a pattern comes to one
PLURAL_NOUN = rf" (?!{FUNCTION_WORD})(?:\p{{Ll}}{{2,}}[^\Wsu]s|people|men|women|children|staff|feet)\b"
WORD_END = r"(?![\p{L}\p{N}])"
# What follows these is a name, so the letter in "seat 12A" is no unit.
LABEL = (
    r"\b(?i:apt|apartment|article|class|exit|fig|figure|flat|form|gate|grade|highway|iphone|item|line|model|platform"
    r"|question|room|route|row|rule|seat|section|stage|step|suite|table|terminal|unit)\.? "
)


def past_dot(text: str, end: int) -> int:
    """Move past the dot after an abbreviation that ends at `end`, unless that may also end a sentence."""
    return end + 1 if followed_by(r"\.(?:[,;:!?)/\u2013-]| [^\p{Lu}\"\u201c])", text, end) else end
