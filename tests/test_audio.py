import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from kittenml.kittentts2.text import join_chunks

from kitten_speech.audio.join import join
from kitten_speech.audio.wav import pcm16, wav

lengths = st.sampled_from([0, 1, 300, 385, 1199, 1200, 5000])


@given(st.lists(st.tuples(lengths, lengths, lengths), max_size=4))
def test_the_pieces_equal_kittenmls_join(shapes):
    random = np.random.default_rng(0)
    waves = [np.pad(random.normal(0, 0.2, loud), (before, after)).astype("f4") for before, loud, after in shapes]
    expected = join_chunks(waves, 24000)
    assert b"".join(piece.tobytes() for piece in join(waves, 24000)) == (
        b"" if expected is None else expected.tobytes()
    )


def test_pcm_clips_and_rounds_half_to_even():
    samples = np.array([0.5, 1.5, 2.5, -0.5, -1.5, 0.7, -0.7, 1e9, -1e9], "f4") / np.float32(32767)
    assert np.frombuffer(pcm16(samples), "<i2").tolist() == [0, 2, 2, 0, -2, 1, -1, 32767, -32767]


def test_a_wav_has_the_canonical_header_and_true_sizes():
    data = wav(np.zeros(10, "f4"), 24000)
    assert (len(data), data[:4], data[36:40]) == (64, b"RIFF", b"data")
    assert (int.from_bytes(data[4:8], "little"), int.from_bytes(data[40:44], "little")) == (56, 20)
