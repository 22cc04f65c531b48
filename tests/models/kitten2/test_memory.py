"""What keeps the CPU tool's memory small, and that it changes no bit."""

import os
import re
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from kitten_speech.hub.tensor_file import map_arrays
from kitten_speech.models.kitten2.weights.packed_file import FileRows, PackedFile
from kitten_speech.models.kitten2.weights.tensors import to_tensor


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


def test_mapped_tensors_come_into_memory_when_they_are_read(tensors, tmp_path):
    mapped = {name: to_tensor(array) for name, array in map_arrays(tmp_path / "file").items()}
    assert resident_bytes(tmp_path) == 0
    torch.testing.assert_close(mapped, tensors, rtol=0, atol=0)
    assert resident_bytes(tmp_path) >= tensors["table"].nbytes


def test_rows_from_a_file_are_the_tensors(tensors, tmp_path):
    rows, index = FileRows(PackedFile(tmp_path / "file"), "table"), [4095, 0, 1, 2, 7, 7, 8]
    assert len(rows) == 4096
    assert torch.equal(to_tensor(rows[index]), tensors["table"][index])
    assert rows[[]].shape == (0, 128)
    for outside in ([4096], [4095, 4096], [-1, 0]):
        with pytest.raises(IndexError):
            rows[outside]
    os.truncate(tmp_path / "file", 4096)
    with pytest.raises(OSError, match="cut short"):
        rows[index]


def test_a_worker_holds_no_page_of_the_embedding(ternary_worker, short_wav, standin):
    pid = ternary_worker.process.pid
    assert resident_bytes(standin / "kitten-tts-2/lm", pid) == 0
