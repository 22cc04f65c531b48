"""Bytes to text, from a file and from an open pipe."""

import io
import random

import pytest

from kitten_speech.errors import RequestError
from kitten_speech.text.decode import decode, decode_arriving


def arriving(data, source, encoding=None):
    return "".join(decode_arriving(io.BufferedReader(io.BytesIO(data)), source, encoding)).removeprefix("\ufeff")


both_ways = pytest.mark.parametrize("read", [decode, arriving])


@both_ways
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_as_people_save_it(read, encoding, caplog):
    assert read("Café “au”\r\nlait".encode(encoding), "a") == "Café “au”\nlait"
    assert len(caplog.messages) == (encoding == "cp1252")


@both_ways
@pytest.mark.parametrize(
    ("text", "encoding"), [("Привет мир", "cp1251"), ("你好世界", "gbk"), ("café", "mac-roman"), ("Hi é", "UTF-16LE")]
)
def test_a_named_encoding(read, text, encoding, caplog):
    assert read(text.encode(encoding), "a", encoding) == text
    assert caplog.messages == []


@both_ways
def test_what_is_not_unicode_is_announced_with_the_flag(read, caplog):
    read("Привет".encode("cp1251"), "a.txt")
    [warning] = caplog.messages
    assert all(word in warning for word in ("a.txt", "Windows-1252", "--encoding"))


@both_ways
def test_a_mark_counts_before_a_named_encoding(read):
    assert read("Привет".encode("utf-8-sig"), "a", "cp1251") == "Привет"


@both_ways
@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        (b"RIFF\0\0\0\0WAVE", None),
        (b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>", None),
        (b"%PDF-1.4\n", "cp1251"),
        (b"{\\rtf1 Hello}", None),
        (random.Random(0).randbytes(2000).replace(b"\0", b""), None),
        ("Hello".encode("utf-16-le"), None),
        (b"caf\xe9", "utf-8"),
    ],
)
def test_what_is_not_text_is_refused(read, data, encoding):
    with pytest.raises(RequestError, match="not text"):
        read(data, "a", encoding)


@pytest.mark.parametrize("name", ["klingon", "rot13", ""])
def test_an_unknown_encoding(name):
    with pytest.raises(RequestError, match="unknown encoding"):
        decode(b"Hi", "a", name)


def test_an_empty_file():
    assert decode(b"", "a") == decode(b"\xef\xbb\xbf", "a") == ""
