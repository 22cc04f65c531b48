"""HTML, SSML and other XML tags: what each is called, and whether it is a tag at all or a word in angle brackets."""

import html
from collections.abc import Container
from dataclasses import dataclass
from typing import Self

from kitten_speech.text.normalize.spans import match
from kitten_speech.text.parse.hidden_kinds import CHAT_TAG_NAME
from kitten_speech.text.parse.markdown import XML_TAG

_BLOCK_TAGS = """
    address article aside blockquote body br caption dd details div dl dt figcaption figure footer form h1 h2 h3 h4 h5
    h6 head header hr html li main nav ol option p pre section speak summary table tbody tfoot thead title tr ul
"""
_INLINE_TAGS = """
    a abbr b big cite code del em emphasis font i ins kbd mark phoneme prosody q s samp say-as small span strike strong
    sub sup time tt u var wbr
"""
BLOCK_TAGS = set(_BLOCK_TAGS.split())
INLINE_TAGS = set(_INLINE_TAGS.split())  # these may stand inside a word. Any other tag parts two words
_NEVER_CLOSED = {"br", "dd", "dt", "hr", "li", "p", "speak", "td", "th", "tr", "wbr"}
_BARE_ATTRIBUTES = """
    allowfullscreen async autoplay checked controls crossorigin defer disabled download hidden itemscope loop multiple
    muted open readonly required reversed scoped selected
"""


@dataclass(frozen=True)
class Tag:
    name: str
    attributes: dict[str, str | None]
    written: str = ""  # where the text is a request's
    is_closing: bool = False
    is_empty: bool = False  # as in <br/>

    @classmethod
    def parse(cls, written: str) -> Self:
        found = match(XML_TAG, written, 0)
        assert found is not None
        attributes: dict[str, str | None] = {}
        for attribute in found.captures("attribute"):
            name, has_value, value = attribute.partition("=")
            attributes[name.strip().lower()] = html.unescape(value.strip().strip("\"'")) if has_value else None
        return cls(found["name"].lower(), attributes, written, bool(found["closing"]), bool(found["empty"]))

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute) or ""

    def is_text(self, closed: Container[str], before: str, after: str) -> bool:
        """Tell whether it is no tag after all, as in "press <Enter>", "<your name>" and "a<b and c>d".

        `closed` has the names of the text's closing tags. `before` and `after` are the characters beside this tag, a
        line's edge being "\\n" and another tag ">".
        """
        if not self.is_empty and match(f"{CHAT_TAG_NAME}$", self.name, 0):  # only a mention of one is still there
            return True
        if self.is_closing or self.is_empty:
            return False
        if self.name in ("script", "style"):  # which would be gone, had it been closed
            return before != "\n" or after != "\n"
        has_values = any(value is not None for value in self.attributes.values())
        if not has_values and set(self.attributes) - set(_BARE_ATTRIBUTES.split()):
            return True
        if has_values or self.name in closed or self.name in _NEVER_CLOSED:
            return False
        # Its end may be in a later piece of the text. Then it stands alone, or right before its content.
        stands_alone = before in "\n>" and after in "\n>"
        return not (stands_alone or after.isalnum())
