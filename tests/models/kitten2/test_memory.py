"""What keeps the CPU tool's memory small, and that it changes no bit."""

import os
import re
import signal
import sys
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import save_file
from support import FAST, SHORT, start_worker, wait_for

from kitten_speech.core.job import Cancelled, Job, never_cancelled
from kitten_speech.errors import SpeechError
from kitten_speech.hub import cache
from kitten_speech.hub.tensor_file import release_mapped_pages
from kitten_speech.models.kitten2.upstream import child
from kitten_speech.models.kitten2.weights.checkpoint import Checkpoint
from kitten_speech.models.kitten2.weights.packed_file import FileRows, PackedFile
from kitten_speech.models.kitten2.weights.tensor_file import map_tensors, to_tensor
from kitten_speech.voices.voice import Voice


def resident_bytes(part_of_path, pid="self"):
    """Of the mapped files whose path has this part."""
    mappings = re.findall(r"^\w+-\w+ (.*)\n(?:.*\n)*?Rss: +(\d+) kB", Path(f"/proc/{pid}/smaps").read_text(), re.M)
    return sum(int(size) * 1024 for name, size in mappings if str(part_of_path) in name)


@pytest.fixture
def tensors(tmp_path):
    tensors = {
        "odd": torch.arange(3, dtype=torch.uint8),
        "table": torch.randn(4096, 128).bfloat16(),
        "x": torch.ones(5),
    }
    save_file(tensors, tmp_path / "file")
    return tensors


def test_mapped_tensors_leave_memory_and_come_back_the_same(tensors, tmp_path):
    mapped = map_tensors(tmp_path / "file")
    for _ in range(2):
        torch.testing.assert_close(mapped, tensors, rtol=0, atol=0)
        assert resident_bytes(tmp_path) >= tensors["table"].nbytes
        release_mapped_pages()
        assert resident_bytes(tmp_path) == 0


def test_rows_from_a_file_are_the_tensors(tensors, tmp_path):
    rows, index = FileRows(PackedFile(tmp_path / "file"), "table"), [4095, 0, 7, 7]
    assert len(rows) == 4096
    assert torch.equal(to_tensor(rows[index]), tensors["table"][index])
    assert rows[[]].shape == (0, 128)
    with pytest.raises(IndexError):
        rows[[4096]]
    os.truncate(tmp_path / "file", 4096)
    with pytest.raises(OSError, match="cut short"):
        rows[index]


def test_calls_share_a_child_only_inside_a_block():
    with child.shared():
        first = child.call(os.getpid, never_cancelled)
        child.call(partial(os.write, 1, b"not a reply\n"), never_cancelled)
        with pytest.raises(RuntimeError, match="ValueError: invalid literal"):
            child.call(partial(int, "x"), never_cancelled)
        assert child.call(os.getpid, never_cancelled) == first != os.getpid()
    assert not psutil.pid_exists(first)
    assert not psutil.pid_exists(child.call(os.getpid, never_cancelled))


def test_a_cancel_kills_the_child():
    job = Job()
    with pytest.raises(Cancelled), child.shared():
        pid = child.call(os.getpid, never_cancelled)
        threading.Timer(0.1, job.cancel).start()
        child.call(partial(time.sleep, 60), job.check)
    assert not psutil.pid_exists(pid)


def test_a_child_leaves_the_signals_of_a_cancel_to_its_parent():
    with child.shared():
        pid = child.call(os.getpid, never_cancelled)
        os.kill(pid, signal.SIGUSR1)
        os.kill(pid, signal.SIGINT)
        assert child.call(os.getpid, never_cancelled) == pid


def test_no_child_is_started_from_a_program_that_embeds_python(monkeypatch):
    assert child.available()
    monkeypatch.setattr(sys, "executable", "/usr/bin/uwsgi")
    assert not child.available()


def test_a_child_that_dies_is_reported():
    with pytest.raises(SpeechError, match="has died"):
        child.call(partial(os._exit, 1), never_cancelled)


def test_a_worker_holds_neither_the_embedding_nor_cudas_pages(ternary_worker, short_wav, standin):
    pid = ternary_worker.process.pid
    assert resident_bytes(standin / "kitten-tts-2/lm", pid) == 0
    assert resident_bytes("/nvidia/", pid) < 50e6  # importing torch reads 130 MB


@pytest.mark.thorough
def test_a_worker_makes_kittenmls_voice_without_importing_it(standin, eager_model, tmp_path, monkeypatch):
    expected = eager_model.engine.synthesizer.voices.built_in("Luna", never_cancelled)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with start_worker(standin, **FAST, warm_voices=["Luna"]) as worker:
        process = psutil.Process(worker.process.pid)
        assert not process.children()
        assert resident_bytes("/llvmlite/", process.pid) == 0  # kittenml's codec imports it
        assert resident_bytes("/triton/", process.pid) == 0  # transformers does

        worker.start(SHORT | {"voice": "Kiki"}, tmp_path)
        wait_for(process.children)
        worker.cancel()
        assert worker.reply()["type"] == "cancelled"
        wait_for(lambda: not process.children())
    [entry] = [
        path for path in cache.folder().iterdir() if path.stat().st_size < 1e6 and b"x_vector" in path.read_bytes()
    ]
    assert Voice.from_bytes(entry.read_bytes(), "Luna").digest == expected.digest


@pytest.mark.slow
def test_the_encoders_hold_their_large_weights_only_while_they_run(eager_model, standin):
    from kitten_speech.models.kitten2.upstream.networks import LARGE_BLOCKS, ReferenceCodec

    checkpoint, clip = Checkpoint(eager_model.model), standin / "kitten-tts-2/voices/luna.wav"
    encoders = ReferenceCodec(checkpoint, "cpu", encoders_only=True)
    voice = encoders.encode(clip, "Words.", None, never_cancelled)
    assert voice.to_bytes() == eager_model.clone(clip, "Words.", Job()).to_bytes()

    mapped = [each for each in psutil.Process().memory_maps(grouped=False) if each.path == str(checkpoint.decoder_file)]
    ranges = [range(*(int(address, 16) for address in each.addr.split("-"))) for each in mapped]
    for weight in encoders.codec.s3gen.get_submodule(LARGE_BLOCKS).parameters():
        assert any(weight.data_ptr() in each for each in ranges)
