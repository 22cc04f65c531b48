"""Draws an SVG cover with resvg, which is shown no file's name and so opens none."""

import base64
import binascii
from collections.abc import Callable

from lxml import etree

from kitten_speech.book.cover import Cover, read_cover

SIDE = 1600  # pixels, of the longer one
MAX_PICTURES = 20
_PICTURES = ("{*}image", "{*}feImage")
# Only the fonts that are installed can be drawn, and resvg leaves out a text for which it finds none.
_FONTS = (
    ("Liberation Serif", "Liberation Sans"),
    ("DejaVu Serif", "DejaVu Sans"),
    ("Noto Serif", "Noto Sans"),
    ("Times New Roman", "Arial"),
)
ReadLinked = Callable[[str], bytes | None]  # takes a link, and returns the file of the book that it leads to


def draw_svg(data: bytes, read_linked: ReadLinked) -> Cover | None:
    """Return the whole drawing. None if this is no SVG, or if a picture or all of its text would be missing."""
    try:
        root = etree.fromstring(data, etree.XMLParser(resolve_entities="internal", no_network=True, huge_tree=False))
        if etree.QName(root).localname != "svg" or not _embed_pictures(root, read_linked):
            return None
        whole = etree.tostring(root, encoding="unicode")
        has_text = any("".join(text.itertext()).strip() for text in root.iter("{*}text"))
        etree.strip_elements(root, "{*}text")
        without_text = _png(etree.tostring(root, encoding="unicode"), *_FONTS[0]) if has_text else None
        drawings = (_png(whole, *fonts) for fonts in _FONTS)
        return next((read_cover(png) for png in drawings if png != without_text), None)
    except (etree.XMLSyntaxError, binascii.Error, ValueError):
        return None


def _embed_pictures(root: etree._Element, read_linked: ReadLinked) -> bool:
    """Replace each link to a picture with that picture, once FFmpeg has read it. Returns whether all were found."""
    links = [(each, name) for each in root.iter(*_PICTURES) for name in each.attrib if name.endswith("href")]
    if len(links) > MAX_PICTURES:
        return False
    for element, name in links:
        link = element.get(name, "").strip()
        if link.startswith("#") and etree.QName(element).localname == "feImage":  # a part of the drawing
            continue
        data = base64.b64decode(link.partition(",")[2]) if link.startswith("data:") else read_linked(link)
        picture = read_cover(data) if data else None
        if picture is None:
            return False
        media_type = "image/png" if picture.codec == "png" else "image/jpeg"
        element.set(name, f"data:{media_type};base64,{base64.b64encode(picture.data).decode()}")
    return True


def _png(svg: str, serif: str, sans_serif: str) -> bytes:
    import resvg_py

    return resvg_py.svg_to_bytes(
        svg_string=svg,
        background="white",
        width=SIDE,
        height=SIDE,
        dpi=96,
        font_family=serif,
        serif_family=serif,
        sans_serif_family=sans_serif,
    )
