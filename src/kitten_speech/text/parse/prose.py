"""The text of a document as a request's input, once its reader has dealt with the format."""

import regex

from kitten_speech.text.blocks import Pronunciation, pieces
from kitten_speech.text.parse import markup
from kitten_speech.text.source import SourceText

_ESCAPED = regex.compile(
    f"(?:{markup.EVENT.pattern}|{markup.FORMULA.pattern})(*SKIP)(*FAIL)"
    r"|<(?=[\w/!?|])|&(?=#?\w+;)|^`(?=``)|~(?=~)|^\[(?=[^\[\]]++\]: *<?(?:\w+://|[/#.]))"
)


class Prose(SourceText):
    """It has its pieces, and may have what people type for emphasis and lists. Nothing in it is HTML or hidden."""


class Parsed(Prose):
    """One block of a Markdown document, in which nothing is left to parse."""


def stored_form(text: str) -> str:
    """Return what stands for a text in a part's name and a resume key. A change speaks stored books anew."""
    if not isinstance(text, Prose):
        return str(text)
    return "".join(
        piece.markup(written)
        if isinstance(piece, Pronunciation)
        else _ESCAPED.sub(lambda found: f"&#{ord(found[0])};", written)
        for written, piece in pieces(text)
    )
