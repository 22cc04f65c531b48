"""The text of a document, once its reader has dealt with the format."""

import regex

from kitten_speech.text.parse import markup
from kitten_speech.text.source import SourceText

_OUR_MARKUP = (markup.TAG, markup.RESPELLING, markup.SAY_AS, markup.FORMULA, markup.PAUSE)
_ESCAPED = regex.compile(
    "".join(f"(?:{each.pattern})(*SKIP)(*FAIL)|" for each in _OUR_MARKUP)
    + r"<(?=[\w/!?|])|&(?=#?\w+;)|^`(?=``)|~(?=~)"  # a tag, an entity, a fence or a strike
    + r"|^\[(?=[^\[\]]++\]: *<?(?:\w+://|[/#.]))"  # the definition of a link
)


class Prose(SourceText):
    """It may hold our tags, and what people type for emphasis and lists. Nothing in it is HTML, struck or hidden."""


def stored_form(text: str) -> str:
    """Return what stands for a text in a part's name and a resume key. A change speaks stored books anew."""
    return _ESCAPED.sub(lambda found: f"&#{ord(found[0])};", text) if isinstance(text, Prose) else str(text)
