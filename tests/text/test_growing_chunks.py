import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import chunks

from kitten_speech.text.chunk.splitting import GROWTH, LONGEST, STRETCHED, GrowingChunks

pytestmark = pytest.mark.unit


def test_the_first_sentence_is_alone_and_later_chunks_grow_to_the_usual_size():
    sizes = [len(chunk) for chunk in GrowingChunks().pack(["a" * 38 + ". "] * 30)]
    assert sizes == [1, 1, 3, 7, 9, 9]


@given(st.lists(st.lists(st.integers(1, LONGEST - 2), min_size=1, max_size=12), min_size=1, max_size=3))
def test_no_sentence_is_lost_and_no_chunk_outgrows_what_is_before_it(stretches):
    packer, before = GrowingChunks(), 0
    for lengths in stretches:
        sentences = ["a" * length + ". " for length in lengths]
        packed = list(packer.pack(sentences))
        assert [sentence for chunk in packed for sentence in chunk] == sentences
        for chunk in packed:
            size = len("".join(chunk))
            assert size <= STRETCHED + 1
            assert len(chunk) == 1 or size <= GROWTH * before or GROWTH * before >= LONGEST
            before += size


@pytest.mark.parametrize(
    ("options", "streamed", "count"),
    [
        ({"stream_policy": "grow"}, False, 1),
        ({"stream_policy": "grow"}, True, 3),
        ({"stream_policy": "sentence"}, True, 3),
        ({"stream_policy": "off"}, True, 1),
        ({"sentence_gap": 0}, False, 4),
        ({"sentence_gap": 0.5, "stream_policy": "grow"}, True, 4),
    ],
)
def test_the_policy_and_the_gap_decide_where_chunks_end(options, streamed, count):
    assert len(chunks("Go on now. " * 4, model="pocket-tts", streamed=streamed, **options)) == count
