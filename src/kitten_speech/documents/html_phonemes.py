"""Reads the pronunciations that an EPUB gives for its words."""

import regex
from bs4 import Tag

_X_SAMPA = dict(
    zip(
        'ABCDEGHIJLMNOQRSTUVWXYZ@{}123456789&?"%:~=',
        "\u0251\u03b2\u00e7\u00f0\u025b\u0263\u0265\u026a\u0272\u028e\u026f\u014b\u0254\u0252\u0281\u0283\u03b8\u028a"
        "\u028c\u028d\u03c7\u028f\u0292\u0259\u00e6\u0289\u0268\u00f8\u025c\u027e\u026b\u0250\u0264\u0275\u0153\u0276"
        "\u0294\u02c8\u02cc\u02d0\u0303\u0329",
        strict=True,
    )
) | {"r\\": "\u0279", "@`": "\u025a", "3`": "\u025d"}


def ipa_of(tag: Tag) -> str:
    """Return the element's `ssml:ph` in IPA. Nothing if it has none, or one in an alphabet that we do not know."""
    prefix = next((key.removesuffix("ph") for key in tag.attrs if key.endswith(":ph")), "")  # the book chooses it
    if not prefix:
        return ""
    written, key = str(tag[f"{prefix}ph"]), f"{prefix}alphabet"
    alphabets = (str(each[key]) for each in (tag, *tag.parents) if each.has_attr(key))
    match next(alphabets, "ipa").lower():
        case "ipa":
            return written
        case "x-sampa" | "sampa":
            ipa = regex.sub(r"r\\|[@3]`|.", lambda found: _X_SAMPA.get(found[0], found[0]), written)
            return "" if regex.search(r"[\\`_A-Z0-9]", ipa) else ipa
    return ""
