"""Writing into links, pipes and devices, and the ledger of what was written."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from kitten_speech.errors import RequestError, SpeechError
from kitten_speech.system.files import check_writable
from kitten_speech.system.ledger import Ledger


@pytest.fixture(scope="module")
def speech(piper):
    return piper.speak("Hi.", seed=1)


@pytest.fixture
def wav(speech, tmp_path):
    speech.save(tmp_path / "plain.wav")
    return (tmp_path / "plain.wav").read_bytes()


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o775, None])
def test_save_writes_through_a_link_and_keeps_the_mode(speech, wav, tmp_path, mode):
    (tmp_path / "far").mkdir()
    link, target = tmp_path / "link.wav", tmp_path / "far/target"
    link.symlink_to("far/target")
    if mode:
        target.write_text("old")
        target.chmod(mode)
    speech.save(link)
    assert (link.is_symlink(), target.read_bytes()) == (True, wav)
    assert stat.S_IMODE(target.stat().st_mode) == (mode or stat.S_IMODE((tmp_path / "plain.wav").stat().st_mode))


def test_save_writes_into_a_fifo(speech, wav, tmp_path):
    os.mkfifo(fifo := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(speech.save, fifo)
        assert fifo.read_bytes() == wav
        saving.result()
    assert fifo.is_fifo()


def test_save_writes_into_a_device(speech, tmp_path):
    (tmp_path / "full.wav").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        speech.save(tmp_path / "full.wav")
    assert (tmp_path / "full.wav").is_char_device()


def test_save_adds_to_an_open_descriptor(speech, wav, tmp_path):
    (tmp_path / "log").write_bytes(b"before")
    with (tmp_path / "log").open("ab") as log:
        speech.save(f"/dev/fd/{log.fileno()}")
    assert (tmp_path / "log").read_bytes() == b"before" + wav


@pytest.mark.parametrize(("target", "message"), [("a", "leads back"), ("no/b", "missing"), ("/dev/fd/999", "into")])
def test_a_link_that_leads_nowhere_is_refused(tmp_path, target, message):
    (tmp_path / "a").symlink_to(target)
    with pytest.raises(RequestError, match=message):
        check_writable(tmp_path / "a")


def write(folder, name, text):
    ledger = Ledger(folder / ".ledger", folder)
    with ledger.writing(folder / name) as scratch:
        scratch.write_text(text)
    ledger.save()


def test_writers_at_once_lose_no_record(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: write(tmp_path, str(number), "text"), range(64)))
    ledger = Ledger(tmp_path / ".ledger", tmp_path)
    assert all(ledger.find(tmp_path / str(number)) for number in range(64))


def test_a_ledger_keeps_only_the_files_that_are_there(tmp_path):
    write(tmp_path, "gone", "text")
    (tmp_path / "gone").unlink()
    for text in "abc":
        write(tmp_path, "kept", text)
    assert len((tmp_path / ".ledger").read_text().splitlines()) == 1


def test_a_ledger_of_a_later_format_is_left_alone(tmp_path):
    (tmp_path / ".ledger").write_text('{"format": 2}\n')
    with pytest.raises(SpeechError, match="not of format 1"):
        Ledger(tmp_path / ".ledger", tmp_path).check_replaceable(tmp_path / ".ledger", "")
