import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kittenml.kittentts2.text import join_chunks
from support import decode_audio

from kitten_speech.audio.encode import encoding
from kitten_speech.audio.join import Joiner, Seams
from kitten_speech.audio.silence import loud_span
from kitten_speech.audio.wav import pcm16, wav

pytestmark = pytest.mark.unit

lengths = st.sampled_from([0, 1, 300, 385, 1199, 1200, 5000])


@given(st.lists(st.tuples(lengths, lengths, lengths), min_size=1, max_size=4), st.integers(1, 9))
def test_the_pieces_equal_kittenmls_join_however_the_chunks_arrive(shapes, parts):
    random = np.random.default_rng(0)
    waves = [np.pad(random.normal(0, 0.2, loud), (before, after)).astype("f4") for before, loud, after in shapes]
    joiner, alone = Joiner(Seams(0.16, loud_span), 24000), sum(map(bool, map(len, waves))) == 1
    pieces = [
        joiner.add(part, final=index == parts - 1, only_chunk=alone)
        for wave in waves
        for index, part in enumerate(np.array_split(wave, parts))
    ]
    expected = join_chunks(waves, 24000)
    assert np.concatenate(pieces).tobytes() == (b"" if expected is None else expected.tobytes())
    assert joiner.position == sum(map(len, pieces))


@pytest.mark.parametrize("rewind", [True, False])
@pytest.mark.parametrize("name", ["wav", "flac", "mp3", "opus", "aac"])
def test_each_format_decodes_to_what_was_written(name, rewind):
    tone, sink = (0.5 * np.sin(np.arange(48000) * 2 * np.pi * 440 / 24000)).astype("f4"), io.BytesIO()
    with encoding(sink, name, 24000, rewind=rewind) as encoder:
        encoder.write(tone[:30001])
        early = len(sink.getvalue())
        encoder.write(tone[30001:])
    assert early > len(sink.getvalue()) / 3  # little is held back
    samples = decode_audio(sink.getvalue())
    if name in ("wav", "flac"):
        assert samples.tobytes() == pcm16(tone)
    assert abs(len(samples) - len(tone)) < 2400
    assert np.abs(np.fft.rfft(samples[12000:36000])).argmax() == 440


def test_pcm_clips_and_rounds_half_to_even():
    samples = np.array([0.5, 1.5, 2.5, -0.5, -1.5, 0.7, -0.7, 1e9, -1e9], "f4") / np.float32(32767)
    assert np.frombuffer(pcm16(samples), "<i2").tolist() == [0, 2, 2, 0, -2, 1, -1, 32767, -32767]


def test_a_wav_has_the_canonical_header_and_true_sizes():
    data = wav(np.zeros(10, "f4"), 24000)
    assert (len(data), data[:4], data[36:40]) == (64, b"RIFF", b"data")
    assert (int.from_bytes(data[4:8], "little"), int.from_bytes(data[40:44], "little")) == (56, 20)


@pytest.mark.parametrize("rewind", [False, True])
@pytest.mark.parametrize("name", ["wav", "mp3", "flac", "opus", "aac"])
def test_a_full_disk_is_one_error_and_prints_nothing(name, rewind, capfd):
    with (
        pytest.raises(OSError, match="No space left"),
        Path("/dev/full").open("wb") as sink,
        encoding(sink, name, 24000, rewind=rewind) as encoder,
    ):
        encoder.write(np.random.default_rng(0).random(240_000, "f4"))
    assert capfd.readouterr().err == ""
