"""One small book, written in each format as that format's tools write it."""

import io
import zipfile

import docx
from docx.oxml.ns import nsdecls
from PIL import Image
from reportlab.lib.pagesizes import A5
from reportlab.pdfgen.canvas import Canvas

from kitten_speech.core.job import Watcher
from kitten_speech.documents.chapters import chapters_of
from kitten_speech.documents.read import read_document

TITLE, AUTHOR = "The Salt Road", "Anonymous & Co"
FIRST = "The cart left before dawn, and the extraordinary noise of its wheels woke nobody."
SECOND, THIRD, NOTE = "It rained.", "They came to the sea at noon.", "A note on carts."
# Each chapter's title, and its blocks.
EXPECTED = [
    ("Leaving", ["Leaving", FIRST, "*", SECOND, NOTE]),
    ("Arriving", ["Arriving", THIRD]),
]
XHTML = (
    '<?xml version="1.0"?><html xmlns:epub="http://www.idpf.org/2007/ops"><head><title/></head><body>{}</body></html>'
)
ONE = (
    '<h2 id="one">Leaving</h2><p>The cart<a epub:type="noteref" href="#n1">1</a> left before dawn, and the '
    '<span epub:type="pagebreak">7</span>extra<i>ordinary</i> noise of its\nwheels woke nobody.</p><p>* * *</p>'
    f"<p>{SECOND}</p>"
)
TWO = f'<h2 id="two">Arriving</h2><p>{THIRD}</p>'
ASIDE = f'<aside epub:type="footnote" id="n1"><p><a href="#back">1.</a> {NOTE}</p></aside>'


def outline(path, encoding=None):
    """Each chapter's title and the texts of its blocks, with * for a scene break."""
    chapters = chapters_of(read_document(path, encoding, Watcher()))
    return [(each.title, [block.text or "*" for block in each.blocks]) for each in chapters]


def texts(path):
    return [text for _, blocks in outline(path) for text in blocks]


def omitted(path):
    return [(each.text, each.reason) for each in read_document(path, None, Watcher()).omissions]


def written(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def picture(kind="PNG"):
    Image.new("RGB", (60, 90), "teal").save(data := io.BytesIO(), kind)
    return data.getvalue()


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def epub(path, version=3, more=None):
    """Version 3 has a file for each chapter. Version 2 has one file, which its contents point into."""
    if version == 3:
        links = '<li><a href="../text/part%201.xhtml">Leaving</a></li><li><a href="../text/2.xhtml">Arriving</a></li>'
        files = {
            "text/part 1.xhtml": XHTML.format(ONE + ASIDE),
            "text/2.xhtml": XHTML.format(TWO),
            "nav/toc.xhtml": XHTML.format(f'<h1>Contents</h1><nav epub:type="toc"><ol>{links}</ol></nav>'),
        }
        manifest = (
            '<item id="n" href="nav/toc.xhtml" properties="nav"/><item id="b" href="text/2.xhtml"/>'
            '<item id="a" href="text/part%201.xhtml"/><item id="c" href="c.png" properties="cover-image"/>'
        )
    else:
        point = '<navPoint><navLabel><text>{}</text></navLabel><content src="all.html#{}"/></navPoint>'
        points = point.format("Leaving", "one") + point.format("Arriving", "two")
        files = {"all.html": XHTML.format(ONE + TWO + ASIDE), "toc.ncx": f"<ncx><navMap>{points}</navMap></ncx>"}
        manifest = (
            '<item id="a" href="all.html"/><item id="c" href="c.png"/>'
            '<item id="x" href="toc.ncx" media-type="application/x-dtbncx+xml"/>'
        )
    spine = "".join(f'<itemref idref="{name}"/>' for name in ("nab" if version == 3 else "a"))
    package = (
        '<package xmlns="http://www.idpf.org/2007/opf"><metadata xmlns:dc="http://purl.org/dc/elements/1.1/">'
        f"<dc:title>{TITLE}</dc:title><dc:creator>{AUTHOR.replace('&', '&amp;')}</dc:creator>"
        f'<meta name="cover" content="c"/></metadata><manifest>{manifest}</manifest><spine>{spine}</spine></package>'
    )
    files |= {"book.opf": package, "c.png": picture()}
    container = '<container><rootfiles><rootfile full-path="OPS/book.opf"/></rootfiles></container>'
    inner = {f"OPS/{name}": content for name, content in files.items()}
    return write_zip(
        path, {"mimetype": "application/epub+zip", "META-INF/container.xml": container} | inner | (more or {})
    )


def epub_of(path, pages, metadata="", spine=None):
    """`pages` has each file's body, or its bytes."""
    items = "".join(f'<item id="{name}" href="{name}"/>' for name in pages)
    order = "".join(f'<itemref idref="{name}"/>' for name in spine or pages)
    files = {name: body if isinstance(body, bytes) else XHTML.format(body) for name, body in pages.items()}
    files["META-INF/container.xml"] = '<container><rootfile full-path="book.opf"/></container>'
    files["book.opf"] = f"<package>{metadata}<manifest>{items}</manifest><spine>{order}</spine></package>"
    return write_zip(path, files)


def word_of(path, body):
    """`body` is Word's XML."""
    return write_zip(
        path, {"word/document.xml": f"<w:document {nsdecls('w', 'm')}><w:body>{body}</w:body></w:document>"}
    )


def word(path):
    document = docx.Document()
    document.core_properties.title, document.core_properties.author = TITLE, AUTHOR
    document.sections[0].header.paragraphs[0].text = "A running head"
    document.add_paragraph("Leaving\t1", document.styles.add_style("toc 1", 1))
    document.add_heading("Leaving")
    paragraph = document.add_paragraph("The cart")
    paragraph.add_run("MARK")
    paragraph.add_run(FIRST.removeprefix("The cart"))
    for text in ("#", SECOND):
        document.add_paragraph(text)
    document.add_heading("Arriving")
    document.add_paragraph(THIRD)
    document.save(path)

    with zipfile.ZipFile(path) as archive:  # python-docx writes no footnotes
        files = {name: archive.read(name) for name in archive.namelist()}
    files["word/document.xml"] = files["word/document.xml"].replace(
        b"<w:t>MARK</w:t>", b'<w:footnoteReference w:id="2"/>'
    )
    files["word/footnotes.xml"] = (
        '<w:footnotes xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
        f'<w:footnote w:id="2"><w:p><w:r><w:t>{NOTE}</w:t></w:r></w:p></w:footnote></w:footnotes>'
    )
    return write_zip(path, files)


def pdf(path, bookmarks=True, **settings):
    """The first paragraph goes over a page's end, in the middle of a word."""
    canvas = Canvas(str(path), A5, **settings)
    canvas.setTitle(TITLE)
    canvas.setAuthor(AUTHOR)
    pages = [
        [(500, 18, "Leaving"), (470, 11, "The cart^1 left before dawn, and the extra-"), (70, 8, f"^1 {NOTE}")],
        [(530, 11, "ordinary noise of its wheels woke"), (516, 11, "nobody."), (490, 11, "* * *"), (464, 11, SECOND)],
        [(500, 18, "Arriving"), (470, 11, THIRD)],
    ]
    for number, lines in enumerate(pages, 11):
        for y, size, line in [(565, 9, f"{TITLE} | {number}"), *lines, (30, 11, f"- {number} -")]:
            text, (before, is_marked, after) = canvas.beginText(40, y), line.partition("^1")
            for part, scale, rise in ((before, 1, 0), ("1" if is_marked else "", 0.7, 0.35), (after, 1, 0)):
                text.setFont("Times-Roman", size * scale)
                text.setRise(size * rise)
                text.textOut(part)
            canvas.drawText(text)
            if size == 18 and bookmarks:
                canvas.bookmarkPage(line)
                canvas.addOutlineEntry(line, line)
        canvas.showPage()
    canvas.save()
    return path


def html(path):
    head = f'<meta charset="utf-8"><title>{TITLE}</title><meta name="author" content="{AUTHOR}"><style>p {{}}</style>'
    path.write_text(f"<!doctype html>{head}<nav><a href='/'>Home</a></nav>{ONE}{TWO}{ASIDE}")
    return path


def markdown(path):
    front = f"---\ntitle: {TITLE}\nauthor: [{AUTHOR}]\n---\n"
    first = FIRST.replace("cart", "*cart*[^1]")
    path.write_text(f"{front}# Leaving\n\n{first}\n\n---\n\n{SECOND}\n\n[^1]: {NOTE}\n\nArriving\n========\n{THIRD}\n")
    return path


WRITERS = {
    "three.epub": epub,
    "two.epub": lambda path: epub(path, 2),
    "book.docx": word,
    "marked.pdf": pdf,
    "unmarked.pdf": lambda path: pdf(path, bookmarks=False),
    "book.html": html,
    "book.md": markdown,
}
