import io
import random
import zipfile

import pytest
import sample_books as books
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate
from sample_books import outline, written
from support import chunks, run_cli

from kitten_speech.core.job import Watcher
from kitten_speech.documents import archive
from kitten_speech.documents.read import read_document, read_input
from kitten_speech.errors import RequestError


@pytest.mark.parametrize("name", books.WRITERS)
def test_every_format_gives_the_same_book(name, tmp_path):
    path = books.WRITERS[name](tmp_path / name)
    document = read_document(path, None, Watcher())
    assert outline(path) == books.EXPECTED
    assert (document.title, document.author) == (books.TITLE, books.AUTHOR)
    assert document.cover == (books.picture() if name.endswith("epub") else None)


def test_the_text_command_reads_a_document_whatever_its_name(tmp_path):
    done = run_cli("text", "-f", books.epub(tmp_path / "download"), "--model", "piper")
    note = f"Note on “The cart”. {books.NOTE}"
    assert done.out.strip() == f"Leaving. {books.FIRST} {books.SECOND} {note} Arriving. {books.THIRD}"


@pytest.mark.parametrize("indent", [0, 14])
def test_a_typeset_pdf_loses_no_word_and_keeps_its_paragraphs(indent, tmp_path):
    dice, vocabulary = random.Random(indent), "the a salt road went over hills and through every sleeping town".split()  # noqa: SIM905

    def paragraph():
        return " ".join(" ".join(dice.choices(vocabulary, k=dice.randint(5, 20))).capitalize() + "." for _ in range(7))

    def margins(canvas, document):
        canvas.setFont("Times-Roman", 11)
        canvas.drawString(72, 800, "THE SALT ROAD" if document.page % 2 else "A Novel")
        canvas.drawString(280, 40, f"Page {document.page} of 99")

    body = ParagraphStyle("body", fontSize=11, leading=14, firstLineIndent=indent, spaceAfter=0 if indent else 8)
    expected = [(f"Chapter {number}", [f"Chapter {number}", *(paragraph() for _ in range(22))]) for number in (1, 2, 3)]
    story = [each for _, texts in expected for each in (*(Paragraph(text, body) for text in texts), PageBreak())]
    SimpleDocTemplate(str(tmp_path / "b.pdf")).build(story, onFirstPage=margins, onLaterPages=margins)
    assert outline(tmp_path / "b.pdf") == expected


def test_a_hyphen_at_a_lines_end_stays_only_in_a_compound(tmp_path):
    text = "A sea-wall. The sea-\nwall was re-\nbuilt by twenty-\nfive Anglo-\nSaxons - or so\nthey say."
    [(_, [read])] = outline(written(tmp_path, "b.txt", text))
    assert read == "A sea-wall. The sea-wall was rebuilt by twenty-five Anglo-Saxons - or so they say."


@pytest.mark.parametrize(
    ("name", "text", "titles"),
    [
        ("b.txt", "CHAPTER I.\nIt began.\n\nChapter 3 says that it did.\n\nCHAPTER II. The End\n\nSo.", ["CHAPTER I.", "CHAPTER II. The End"]),
        ("b.txt", "By nobody.\r\n\r\nPrologue\r\n\r\nA.\r\n\r\nChapter Twenty-One\r\n\r\nB.", ["Opening", "Prologue", "Chapter Twenty-One"]),
        ("b.txt", "Only a note.", ["Opening"]),
        ("b.md", "# Title\n## One\nA.\n### Section\nB.\n## Two\nC.", ["One", "Two"]),
        ("b.md", "# Part I\n## One\nA.\n## Two\nB.\n# Part II\nAn epigraph.\n## Three\nC.", ["One", "Two", "Part II", "Three"]),
        ("b.md", "# Chapter 1\n## Aims\nA.\n# Chapter 2\n## Means\nB.", ["Chapter 1", "Chapter 2"]),
        ("b.md", "# One\nA.\n## Section\nB.\n```\n# code\n```\n# Two\nC.", ["One", "Two"]),
        ("b.html", "<h1>Chapter 1<br>Rain</h1><p>A.<h1><a href='#toc'>2</a></h1><p>B.", ["Chapter 1: Rain", "2"]),
    ],
)  # fmt: skip
def test_chapters_come_from_headings(name, text, titles, tmp_path):
    assert [title for title, _ in outline(written(tmp_path, name, text))] == titles


def test_a_text_with_form_feeds_loses_its_page_furniture(tmp_path):
    lines = ["The road went on and on and on and", "on, over the hills and far away, un-", "til it ended."]
    text = "\f".join(f"The Salt Road\n\n\n{line}\n\n\n{number}\n" for number, line in enumerate(lines, 5))
    assert outline(written(tmp_path, "b.txt", text))[0][1] == [" ".join(lines).replace("un- ", "un")]


@pytest.mark.parametrize(
    ("page", "said"),
    [
        ("<p>In 1984<sup>3</sup> it was<sup><a href='notes.html#a'>4</a></sup> so.<sup>*</sup>", "In nineteen eighty four it was so."),
        ("<p>See chapter <a href='#c'>3</a>, the 2<sup>nd</sup> x<sup>2</sup>", "See chapter three, the second x squared."),
        ("<p>Write &lt;think&gt;hard&lt;/think&gt; first", "hard"),
        ("<p>One [pause:1s] two<span hidden>no</span><span class='pagenum'>[Pg 5]</span>", "two."),
        ("<ol start=4><li><p>Stir</p></li><li>Wait</ol><table><tr><td>a<td>b</table>", "Four, Stir. five, Wait. a, b."),
        ("<p>" * 5000 + "Deep", "Deep."),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_what_a_page_says(page, said, tmp_path):
    assert said in chunks(read_input(written(tmp_path, "b.html", page), None, parse_html=True)[0])[-1]


@pytest.mark.parametrize(("encoding", "text"), [("windows-1251", "Привет"), ("iso-8859-1", "Café"), ("gb2312", "你好")])
def test_a_pages_declared_encoding_is_used(encoding, text, tmp_path):
    assert outline(written(tmp_path, "b.htm", f'<meta charset="{encoding}"><p>{text}', encoding))[0][1] == [text]


def encryption(algorithm):
    return {
        "META-INF/encryption.xml": f'<e><EncryptedData><EncryptionMethod Algorithm="{algorithm}"/></EncryptedData></e>'
    }


def scan(path):
    canvas = Canvas(str(path))
    for number in range(3):
        canvas.drawImage(ImageReader(io.BytesIO(books.picture())), 0, 0)
        canvas.drawString(50, 50, str(number))
        canvas.showPage()
    canvas.save()


def bomb(path):
    with zipfile.ZipFile(books.epub(path), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("OPS/big.xhtml", bytes((archive.MAX_TEXT_MB + 1) << 20))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (scan, "no text layer"),
        (lambda path: books.pdf(path, encrypt="secret"), "password"),
        (lambda path: path.write_bytes(books.pdf(path).read_bytes()[:200]), "damaged PDF"),
        (lambda path: books.epub(path, more=encryption("http://www.w3.org/2001/04/xmlenc#aes128-cbc")), "DRM"),
        (lambda path: path.write_bytes(books.epub(path).read_bytes()[:900]), "cut short"),
        (lambda path: books.epub(path, more={"rights.xml": "<kdrm/>", "OPS/text/2.xhtml": bytes(range(256))}), "DRM"),
        (bomb, "Allowed: 64 MB"),
        (lambda path: books.write_zip(path, {"word/document.xml": "<broken"}), "damaged"),
        (lambda path: books.write_zip(path, {"a.txt": "Hi"}), "neither an EPUB nor a DOCX"),
        (lambda path: path.write_bytes(b"\xd0\xcf\x11\xe0" + bytes(99)), "old Word file"),
        (lambda path: path.write_bytes(bytes(60) + b"BOOKMOBI"), "Kindle"),
        (lambda path: path.write_text("* * *"), "has no text"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(write, message, tmp_path):
    write(tmp_path / "book")
    with pytest.raises(RequestError, match=message):
        outline(tmp_path / "book")


def test_scrambled_fonts_are_no_drm(tmp_path):
    assert outline(books.epub(tmp_path / "b", more=encryption("http://www.idpf.org/2008/embedding"))) == books.EXPECTED
