"""EPUB 2 and 3."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bs4 import BeautifulSoup, Tag

from kitten_speech.documents.archive import Archive
from kitten_speech.documents.chapters import MAX_HEADING_CHARS
from kitten_speech.documents.document import ContentsEntry, Document
from kitten_speech.documents.html import HtmlReader
from kitten_speech.documents.html_notes import take_notes
from kitten_speech.documents.html_tree import parse, resolve
from kitten_speech.errors import RequestError

CONTAINER, ENCRYPTION = "META-INF/container.xml", "META-INF/encryption.xml"
_DRM_LICENCES = ("rights.xml", "META-INF/rights.xml", "META-INF/sinf.xml")  # not every scheme lists what it locks
# These only scramble fonts, and are in many books that have no DRM.
_FONT_OBFUSCATION = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")


class _Link(NamedTuple):
    title: str
    level: int
    target: str  # a file's name, perhaps with "#id"


class _Package:
    """The file that lists a book's other files, their reading order, and facts such as its title."""

    def __init__(self, archive: Archive) -> None:
        root = _xml(archive, CONTAINER).find("rootfile", attrs={"full-path": True})
        if root is None:
            raise RequestError(f"{archive.path} is damaged: it names no package file.")
        self._source, self._name = archive.path, str(root["full-path"])
        self._xml = _xml(archive, self._name)
        self._items = {str(item["id"]): item for item in self._xml.find_all("item", id=True, href=True)}

    def reading_order(self) -> Iterator[tuple[str, str]]:
        """Each file's name and media type."""
        for reference in self._xml.find_all("itemref"):
            item = self._items.get(str(reference.get("idref")))
            if item is None:
                raise RequestError(f"{self._source} is damaged: its reading order names a file that it does not list.")
            yield self._name_of(item), str(item.get("media-type", "html"))

    def file_with(self, attribute: str, value: str) -> str:
        """The name of the first file that is listed with this among an attribute's values, or nothing."""
        for item in self._items.values():
            if value in str(item.get(attribute, "")).split():
                return self._name_of(item)
        return ""

    def printed_contents(self) -> list[str]:
        in_the_guide = self._xml.find_all("reference", type="toc", href=True)
        return [self.file_with("properties", "nav"), *map(self._name_of, in_the_guide)]

    def cover(self) -> str:
        declared = self._xml.find("meta", attrs={"name": "cover", "content": True})
        in_version_2 = self.file_with("id", str(declared["content"])) if declared else ""
        return self.file_with("properties", "cover-image") or in_version_2

    def title(self) -> str:
        title = self._xml.find("title")
        return title.get_text() if title else ""

    def authors(self) -> Iterator[str]:
        """Not its translators and illustrators. EPUB 2 has a role in an attribute, and EPUB 3 in another element."""
        for creator in self._xml.find_all("creator"):
            refinements = self._xml.find_all("meta", property="role", refines=f"#{creator.get('id')}")
            roles = [each.get_text().strip() for each in refinements] or [str(creator.get("opf:role", "aut"))]
            if "aut" in roles:
                yield creator.get_text().strip()

    def _name_of(self, item: Tag) -> str:
        return resolve(self._name, str(item["href"]))


def read_epub(archive: Archive, encoding: str | None) -> Document:
    _refuse_drm(archive)
    package = _Package(archive)
    pages = _spoken_pages(archive, package, encoding)
    reader = HtmlReader(take_notes(pages))
    places: dict[str, int] = {}  # the block that each file and each "file#id" starts at
    for name, page in pages.items():
        places[name.casefold()] = len(reader.blocks)
        for anchor, block in reader.read(page).items():
            places[f"{name}#{anchor}".casefold()] = block

    document = Document(reader.blocks, title=package.title(), author=", ".join(package.authors()))
    document.contents = list(_contents(archive, package, places, encoding))
    if package.cover() in archive:
        document.cover = archive.read(package.cover())
    return document


def _spoken_pages(archive: Archive, package: _Package, encoding: str | None) -> dict[str, Tag]:
    """By name, in reading order. A picture or a printed table of contents gives an empty page."""
    printed_contents = package.printed_contents()
    pages: dict[str, Tag] = {}
    for name, media_type in package.reading_order():
        pages[name] = Tag(name="body")
        if "html" in media_type or "svg" in media_type:
            page = _page(archive, name, encoding)
            if name not in printed_contents or not _is_mostly_links(page):
                pages[name] = page
    return pages


def _contents(
    archive: Archive, package: _Package, places: Mapping[str, int], encoding: str | None
) -> Iterator[ContentsEntry]:
    links = list(_navigation_links(archive, package.file_with("properties", "nav"), encoding))
    links = links or list(_ncx_links(archive, package.file_with("media-type", "application/x-dtbncx+xml")))
    for link in links:
        target = link.target.casefold()
        if target not in places:
            target = target.partition("#")[0]
        if target in places and link.title.strip():
            yield ContentsEntry(" ".join(link.title.split()), link.level, places[target])


def _refuse_drm(archive: Archive) -> None:
    if ENCRYPTION not in archive:
        return
    for encrypted in _xml(archive, ENCRYPTION).find_all("EncryptedData"):
        method = encrypted.find("EncryptionMethod")
        if method is None or method.get("Algorithm") not in _FONT_OBFUSCATION:
            raise _locked(archive)


def _locked(archive: Archive) -> RequestError:
    return RequestError(f"{archive.path} is locked with DRM, so its text cannot be read. Use a copy without it.")


def _xml(archive: Archive, name: str) -> BeautifulSoup:
    return BeautifulSoup(archive.read(name), "xml")


def _page(archive: Archive, name: str, encoding: str | None) -> BeautifulSoup:
    data = archive.read(name)
    try:
        return parse(data, f"{name} in {archive.path}", encoding)
    except RequestError:
        if any(licence in archive for licence in _DRM_LICENCES):
            raise _locked(archive) from None
        raise


def _is_mostly_links(page: BeautifulSoup) -> bool:
    """A printed table of contents is not spoken, but a book may have it in one file with its first chapter."""
    linked = sum(len("".join(link.stripped_strings)) for link in page.find_all("a", href=True))
    unlinked = len("".join(page.stripped_strings)) - linked
    return unlinked < linked + MAX_HEADING_CHARS


def _navigation_links(archive: Archive, name: str, encoding: str | None) -> Iterator[_Link]:
    """The contents of EPUB 3."""
    if name not in archive:
        return
    lists = _page(archive, name, encoding).find_all("nav")
    contents = next((each for each in lists if "toc" in str(each.get("epub:type", "toc")).split()), None)
    if contents is None:
        return
    for item in contents.find_all("li"):
        label, link = item.find(["a", "span"]), item.find("a", href=True)  # a part's label may be no link itself
        if label and link:
            yield _Link(label.get_text(), len(item.find_parents("li")) + 1, resolve(name, str(link["href"])))


def _ncx_links(archive: Archive, name: str) -> Iterator[_Link]:
    """The contents of EPUB 2."""
    if name not in archive:
        return
    for point in _xml(archive, name).find_all("navPoint"):
        label, target = point.find("text"), point.find("content", src=True)
        if label and target:
            yield _Link(label.get_text(), len(point.find_parents("navPoint")) + 1, resolve(name, str(target["src"])))
