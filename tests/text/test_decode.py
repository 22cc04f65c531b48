import pytest

from kitten_speech.errors import RequestError
from kitten_speech.text.decode import decode, decode_arriving


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_files_as_people_save_them(encoding):
    data = "Café “au”\r\nlait".encode(encoding)
    assert decode(data, "a") == "Café “au”\nlait"
    assert "".join(decode_arriving((bytes([byte]) for byte in data), "a")) == "Café “au”\r\nlait"


def test_a_binary_file_is_not_text():
    with pytest.raises(RequestError, match="not text"):
        decode(b"RIFF\0\0\0\0WAVE", "a")
