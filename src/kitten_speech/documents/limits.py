"""Limits on markup. A small archive can unpack to millions of tags, each of which costs far more than its bytes."""

import regex

from kitten_speech.errors import RequestError

MAX_ELEMENTS = 300_000  # in a whole book. A long novel has a tenth of that
MAX_WORD_ELEMENTS = 1_000_000  # Word writes several for each run of text, most of which are dropped unread
MAX_ATTRIBUTES = 1000  # of one tag
MAX_DEPTH = 400
_MAX_ENTITY_BYTES = 60
_XML_TAG = regex.compile(
    rb"(?s)<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|(<(?:[^<>\"']++|\"[^<\"]*+\"|'[^<']*+')++)"
)


def count_elements(markup: bytes) -> int:
    """Count the elements of HTML or XML without parsing it. An end tag that has no start counts too."""
    end_tags = markup.count(b"</")
    return max(markup.count(b"<") - end_tags, end_tags)


def check_elements(count: int, source: object, limit: int = MAX_ELEMENTS) -> None:
    if count > limit:
        raise RequestError(
            f"{source} has too many elements of markup. Allowed: {limit:,}. Split it, or save it as plain text."
        )


def check_xml(xml: bytes, source: object) -> None:
    """Refuse what would take an XML parser more than linear time."""
    depth = 0
    for tag in filter(None, _XML_TAG.findall(xml.replace(b"\0", b""))):  # so UTF-16 is checked too
        if tag.startswith(b"</"):
            depth = max(depth - 1, 0)
        elif not tag.startswith((b"<?", b"<!")) and not tag.endswith(b"/"):
            depth += 1
        if depth > MAX_DEPTH:
            raise too_deep(source)
        if tag.count(b'="') + tag.count(b"='") > MAX_ATTRIBUTES:
            raise too_many_attributes(source)
        if tag.startswith(b"<!ENTITY") and (len(tag) > _MAX_ENTITY_BYTES or b"&" in tag.replace(b"&#", b"")):
            raise RequestError(f"{source} is damaged: its XML defines an entity that is more than a few characters.")


def too_deep(source: object) -> RequestError:
    return RequestError(f"{source} is damaged: its elements nest too deeply. Allowed: {MAX_DEPTH}.")


def too_many_attributes(source: object) -> RequestError:
    return RequestError(f"{source} is damaged: a tag has too many attributes. Allowed: {MAX_ATTRIBUTES:,}.")
