"""Finds the words that a page gives for a picture."""

import regex
from bs4 import Tag

from kitten_speech.documents.html_tree import has_role
from kitten_speech.documents.html_unspoken import PAGE_BREAK

_IMAGE = regex.compile("img")
_FILE_NAME = regex.compile(r"(?i)\S*\.(?:png|jpe?g|gif|svg|webp|bmp|tiff?|[ew]mf)")
_PLACEHOLDER = regex.compile(
    r"(?i)(?:(?:cover|image|img|picture|photo|graphic|illustration|figure|logo|icon|ornament|decoration|decorative"
    r"|spacer|divider|separator)[ _-]?){1,3}\d*"
)


def picture_text(tag: Tag) -> str | None:
    """Return what stands for the picture, or None if the element is no picture with words of its own."""
    if tag.name == "img" or (tag.name == "input" and tag.get("type") == "image"):
        return str(tag.get("alt", tag.get("aria-label", tag.get("title", ""))))
    if tag.name == "input" and tag.get("type") == "checkbox":
        return "\u2611" if tag.has_attr("checked") else "\u2610"
    is_an_icon = tag.name in ("i", "span") and not tag.contents  # which a style sheet draws
    if tag.has_attr("aria-label") and (is_an_icon or has_role(tag, _IMAGE) or tag.name == "svg"):
        return None if has_role(tag, PAGE_BREAK) else str(tag["aria-label"])
    if tag.name == "title" and tag.parent is not None and tag.parent.name == "svg":
        return tag.get_text()
    return None


def is_a_file_name(text: str) -> bool:
    return _FILE_NAME.fullmatch(text) is not None


def is_a_placeholder(text: str) -> bool:
    """Tell whether the text says only that there is a picture, as "Cover" and "image 3" do."""
    return _PLACEHOLDER.fullmatch(text) is not None
