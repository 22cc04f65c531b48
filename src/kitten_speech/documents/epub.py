"""EPUB 2 and 3."""

import posixpath
from collections.abc import Iterator
from urllib.parse import unquote

from bs4 import BeautifulSoup, Tag

from kitten_speech.documents import html
from kitten_speech.documents.archive import Archive
from kitten_speech.documents.document import ContentsEntry, Document
from kitten_speech.errors import RequestError

CONTAINER, ENCRYPTION = "META-INF/container.xml", "META-INF/encryption.xml"
# These only scramble fonts, and are in many books that have no DRM.
_FONT_OBFUSCATION = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")
_Link = tuple[str, int, str]  # a title, its level, and the file that it leads to, perhaps with "#id"


def read_epub(archive: Archive) -> Document:
    _refuse_drm(archive)
    root = _xml(archive, CONTAINER).find("rootfile")
    if root is None:
        raise RequestError(f"{archive.path} is damaged: it names no package file.")
    package_name = str(root["full-path"])
    package = _xml(archive, package_name)
    items = {str(item["id"]): item for item in package.find_all("item", id=True, href=True)}
    names = {key: _resolve(package_name, str(item["href"])) for key, item in items.items()}
    navigation = next((names[key] for key, item in items.items() if _has_property(item, "nav")), None)
    printed_contents = [_resolve(package_name, str(each["href"])) for each in package.find_all("reference", type="toc")]

    reader, places = html.HtmlReader(), dict[str, int]()
    for reference in package.find_all("itemref"):
        key = str(reference.get("idref"))
        if key not in items:
            raise RequestError(f"{archive.path} is damaged: its reading order names a file that it does not list.")
        name = names[key]
        places[name.casefold()] = len(reader.blocks)
        if "html" in str(items[key].get("media-type", "html")):
            page = html.parse(archive.read(name), f"{name} in {archive.path}")
            if name not in (navigation, *printed_contents) or not _is_mostly_links(page):
                places |= {f"{name}#{anchor}".casefold(): block for anchor, block in reader.read(page).items()}

    ncx = next((names[key] for key, item in items.items() if "dtbncx" in str(item.get("media-type"))), None)
    contents = []
    for title, level, target in list(_navigation_links(archive, navigation)) or _ncx_links(archive, ncx):
        block = places.get(target.casefold(), places.get(target.casefold().partition("#")[0]))
        if block is not None and title.strip():
            contents.append(ContentsEntry(" ".join(title.split()), level, block))

    book_title = package.find("title")
    authors = [each.get_text().strip() for each in package.find_all("creator") if each.get("opf:role", "aut") == "aut"]
    cover = names.get(_cover_id(package, items), "")
    return Document(
        reader.blocks,
        contents,
        title=book_title.get_text() if book_title else "",
        author=", ".join(authors),
        cover=archive.read(cover) if cover in archive else None,
    )


def _refuse_drm(archive: Archive) -> None:
    if ENCRYPTION not in archive:
        return
    for encrypted in _xml(archive, ENCRYPTION).find_all("EncryptedData"):
        method = encrypted.find("EncryptionMethod")
        if method is None or method.get("Algorithm") not in _FONT_OBFUSCATION:
            raise RequestError(f"{archive.path} is locked with DRM, so its text cannot be read. Use a copy without it.")


def _xml(archive: Archive, name: str) -> BeautifulSoup:
    return BeautifulSoup(archive.read(name), "xml")


def _resolve(base: str, href: str) -> str:
    """The name in the archive of a link that stands in the file `base`."""
    name = base + unquote(href) if href.startswith("#") else posixpath.join(posixpath.dirname(base), unquote(href))
    return posixpath.normpath(name).lstrip("/")


def _has_property(item: Tag, name: str) -> bool:
    return name in str(item.get("properties", "")).split()


def _is_mostly_links(page: BeautifulSoup) -> bool:
    """A printed table of contents is not spoken, but a book may have it in one file with its first chapter."""
    linked = sum(len("".join(link.stripped_strings)) for link in page.find_all("a", href=True))
    return len("".join(page.stripped_strings)) < 2 * linked + 100


def _cover_id(package: BeautifulSoup, items: dict[str, Tag]) -> str:
    declared = package.find("meta", attrs={"name": "cover"})
    marked = (key for key, item in items.items() if _has_property(item, "cover-image"))
    return next(marked, str(declared.get("content")) if declared else "")


def _navigation_links(archive: Archive, name: str | None) -> Iterator[_Link]:
    """The contents of EPUB 3."""
    if name is None or name not in archive:
        return
    lists = html.parse(archive.read(name), f"{name} in {archive.path}").find_all("nav")
    for contents in [each for each in lists if "toc" in str(each.get("epub:type", "toc")).split()][:1]:
        for item in contents.find_all("li"):
            label, link = item.find(["a", "span"]), item.find("a", href=True)  # a part's label may be no link itself
            if label and link:
                yield label.get_text(), len(item.find_parents("li")) + 1, _resolve(name, str(link["href"]))


def _ncx_links(archive: Archive, name: str | None) -> Iterator[_Link]:
    """The contents of EPUB 2."""
    if name is None or name not in archive:
        return
    for point in _xml(archive, name).find_all("navPoint"):
        label, target = point.find("text"), point.find("content", src=True)
        if label and target:
            yield label.get_text(), len(point.find_parents("navPoint")) + 1, _resolve(name, str(target["src"]))
