"""One small book that passes epubcheck, as EPUB 3 and as EPUB 2 with what only that allows."""

import zipfile

from sample_books import picture

PAGE = """<?xml version="1.0" encoding="utf-8"?>
{doctype}
<html xmlns="http://www.w3.org/1999/xhtml"{namespace}>
<head>{head}<link rel="stylesheet" type="text/css" href="../style.css"/></head>
<body>{body}</body></html>"""
XHTML_11 = '<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.1//EN" "http://www.w3.org/TR/xhtml11/DTD/xhtml11.dtd">'
STYLE = "p.verse > span { display: block } tt, h1 { color: navy }"
FIRST = """
<h1 id="one">I</h1>
<p>The cart{mark} left <em>before</em> dawn.<!-- a comment --> "Stop!" said Ren\xe9e. <em>It rained. We</em> hid.</p>
<p class="verse"><span>The sea is wide,</span> <span>the boat is small.</span> <span>We row.</span></p>
<p><img src="../cover.png" alt="A picture of a cart on a road"/></p>
"""
SECOND = '<h1 id="two">II</h1><p>Salt &amp; sand. They came home.</p>'
NOTE = "It had two wheels. Both squeaked."
OBSOLETE = """
<p><big>Mind</big>&nbsp;the <tt>gap</tt>&mdash;<acronym title="x">now</acronym>.</p>
<table border="0" cellpadding="2" cellspacing="0" width="80%" summary="Loads"><col width="20"/>
<tr valign="top"><td align="right">Salt</td><td>heavy</td></tr></table>
<dl><dt>***</dt></dl>
<div><img src="../cover.png" alt="" width="50%"/>
<svg xmlns="http://www.w3.org/2000/svg" version="1.1" viewBox="0 0 9 9"><rect width="9" height="9"/></svg></div>
"""
CONTAINER = (
    '<container version="1.0" xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
    '<rootfile full-path="OPS/book.opf" media-type="application/oebps-package+xml"/></rootfiles></container>'
)
IDENTIFIER = "urn:uuid:6f1c2d3e-0000-4000-8000-123456789abc"
PACKAGE = """<package xmlns="http://www.idpf.org/2007/opf" version="{version}.0" unique-identifier="id">
<metadata xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:opf="http://www.idpf.org/2007/opf">
<dc:title>The Salt Road</dc:title><dc:language>en</dc:language><meta name="cover" content="cover"/>
<dc:description>&lt;p&gt;A &lt;i&gt;wet&lt;/i&gt; tale.&lt;/p&gt;&lt;p&gt;With salt.&lt;/p&gt;</dc:description>
{metadata}</metadata><manifest>{items}
<item id="a" href="text/one%20a.xhtml" media-type="application/xhtml+xml"/>
<item id="b" href="text/two.xhtml" media-type="application/xhtml+xml"/>
<item id="css" href="style.css" media-type="text/css"/><item id="cover" href="cover.png" media-type="image/png"/>
</manifest>{spine}<itemref idref="a"/><itemref idref="b"/></spine></package>"""


def version_3(path):
    def page(body):
        namespace = ' xmlns:epub="http://www.idpf.org/2007/ops"'
        head = "<title>Salt</title>"
        return PAGE.format(doctype="<!DOCTYPE html>", namespace=namespace, head=head, body=body)

    links = '<li><a href="one%20a.xhtml">I</a></li><li><a href="two.xhtml">II</a></li>'
    metadata = (
        f'<dc:identifier id="id">{IDENTIFIER}</dc:identifier><dc:creator>Anonymous</dc:creator>'
        '<dc:date>2019-04-01</dc:date><meta property="dcterms:modified">2020-01-01T00:00:00Z</meta>'
        '<meta property="belongs-to-collection" id="c">Roads</meta>'
        '<meta refines="#c" property="collection-type">series</meta>'
        '<meta refines="#c" property="group-position">2</meta>'
    )
    item = '<item id="nav" href="text/nav.xhtml" media-type="application/xhtml+xml" properties="nav"/>'
    files = {
        "text/one a.xhtml": page(FIRST.format(mark='<a epub:type="noteref" href="two.xhtml#n">1</a>')),
        "text/two.xhtml": page(f'{SECOND}<aside epub:type="footnote" id="n"><p>1. {NOTE}</p></aside>'),
        "text/nav.xhtml": page(f'<nav epub:type="toc"><ol>{links}</ol></nav>'),
        "book.opf": PACKAGE.format(version=3, metadata=metadata, items=item, spine="<spine>"),
    }
    return _write(path, files)


def version_2(path):
    def page(body):
        head = '<title/><meta http-equiv="Content-Type" content="application/xhtml+xml; charset=utf-8"/>'
        return PAGE.format(doctype=XHTML_11, namespace="", head=head, body=body)

    point = (
        '<navPoint id="p{0}" playOrder="{0}"><navLabel><text>{1}</text></navLabel><content src="text/{2}"/></navPoint>'
    )
    metadata = (
        f'<dc:identifier id="id" opf:scheme="UUID">{IDENTIFIER}</dc:identifier><dc:subject/>'
        '<dc:creator opf:role="aut" opf:file-as="Anon">Anonymous</dc:creator>'
        '<dc:date opf:event="modification">2021-01-01</dc:date><dc:date opf:event="publication">2019</dc:date>'
        '<meta name="calibre:series" content="Roads"/><meta name="calibre:series_index" content="2.0"/>'
    )
    item = '<item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/>'
    files = {
        "text/one a.xhtml": page(FIRST.format(mark="")),
        "text/two.xhtml": page(SECOND + OBSOLETE),
        "toc.ncx": '<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/" version="2005-1">'
        f'<head><meta name="dtb:uid" content="{IDENTIFIER}"/></head><docTitle><text>Salt</text></docTitle><navMap>'
        f"{point.format(1, 'I', 'one%20a.xhtml#one')}{point.format(2, 'II', 'two.xhtml')}</navMap></ncx>",
        "book.opf": PACKAGE.format(version=2, metadata=metadata, items=item, spine='<spine toc="ncx">'),
    }
    return _write(path, files)


def _write(path, files):
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/epub+zip")
        book.writestr("META-INF/container.xml", CONTAINER)
        for name, content in (files | {"style.css": STYLE, "cover.png": picture()}).items():
            book.writestr(f"OPS/{name}", content)
    return path
