"""The scheduler's choices, for chunks that only say what they need."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from kitten_speech.models.kitten2.batching.chunk import Phase
from kitten_speech.models.kitten2.batching.scheduler import (
    KV_HEADROOM_BYTES,
    KV_LIMIT_BYTES,
    MAX_PASSED_OVER_S,
    PATIENCE_S,
    Queue,
    Scheduler,
)

pytestmark = pytest.mark.unit


@dataclass(eq=False)
class Chunk:
    phase: Phase = Phase.TOKENS
    tokens_left: int = 500
    audio_tokens: int = 0
    decoding: bool = False
    computes_prefix: bool = False
    sequence: object = None


def text(chunks):
    return [Chunk() for _ in range(chunks)]


def choose(*requests, batch_size=8, waited_s=0, prefix_bytes=0):
    return Scheduler(batch_size).choose([Queue(chunks, waited_s) for chunks in requests], prefix_bytes)


@pytest.mark.parametrize("batch_size", [1, 3, 8])
def test_a_long_text_fills_the_batch(batch_size):
    long = text(12)
    assert choose(long, batch_size=batch_size) == long[:batch_size]


def test_long_texts_share_it_evenly():
    a, b, c = text(9), text(9), text(9)
    assert choose(a, b, c) == [a[0], b[0], c[0], a[1], b[1], c[1], a[2], b[2]]


@pytest.mark.parametrize("chunks", [1, 2])
def test_a_short_request_or_a_stream_goes_before_work_that_looks_ahead(chunks):
    long, short = text(12), text(chunks)
    assert set(choose(long, short)) == {*long[:chunks], *short}


def test_a_chunk_that_waits_to_be_decoded_gives_its_place_to_the_next():
    long = text(12)
    long[3].phase = Phase.AUDIO
    assert choose(long) == [*long[:3], *long[4:9]]


def test_a_heads_prompt_and_audio_go_before_work_that_looks_ahead():
    long = text(12)
    long[1].phase, long[1].tokens_left = Phase.PROMPT, 1
    for phase in (Phase.PROMPT, Phase.AUDIO):
        long[0].phase = phase
        assert choose(long) == [long[0]]


def test_one_requests_audio_and_anothers_tokens_get_equal_time():
    decode, sentence, scheduler, spent = Chunk(Phase.AUDIO, audio_tokens=600), Chunk(), Scheduler(8), {}
    for _ in range(1000):
        [chosen] = scheduler.choose([Queue([decode], 0), Queue([sentence], 0)], 0)
        seconds = 0.3 if chosen is decode else 0.02
        scheduler.record([chosen], chosen.phase, seconds)
        spent[chosen] = spent.get(chosen, 0) + seconds
    assert abs(spent[decode] - spent[sentence]) <= 0.3


@pytest.mark.parametrize("overlaps", [False, True])
@pytest.mark.parametrize("phase", [Phase.TOKENS, Phase.PROMPT])
def test_a_new_voices_prefix_and_another_request_get_equal_time(phase, overlaps):
    new, other = Chunk(Phase.PROMPT, tokens_left=10, computes_prefix=True), Chunk(phase)
    scheduler, spent = Scheduler(8, overlaps=overlaps), {new: 0, other: 0}
    for _ in range(100):
        [chosen] = scheduler.choose([Queue([new], 0), Queue([other], 0)], 0)
        seconds = 0.15 if chosen is new else 0.02
        scheduler.record([chosen], chosen.phase, seconds)
        spent[chosen] += seconds
    assert abs(spent[new] - spent[other]) <= 0.16


def test_with_overlap_the_next_chunks_make_their_tokens_beside_a_decode():
    long = text(12)
    long[0].phase = Phase.AUDIO
    assert Scheduler(8, overlaps=True).choose([Queue(long, 0)], 0) == long[:9]


def test_with_overlap_the_next_chunks_prompts_do_not_wait_for_all_decodes():
    long, scheduler = [Chunk(Phase.AUDIO), Chunk(Phase.AUDIO), Chunk(Phase.PROMPT)], Scheduler(8, overlaps=True)
    assert scheduler.choose([Queue(long, 0)], 0) == [long[0]]
    scheduler.record([long[0]], Phase.AUDIO, 0.05)
    assert scheduler.choose([Queue(long, 0)], 0) == [long[2]]


@pytest.mark.parametrize(("size", "interrupts"), [(100, True), (300, False), (900, False)])
def test_only_a_much_smaller_decode_interrupts_another(size, interrupts):
    under_way, new = Chunk(Phase.AUDIO, audio_tokens=600, decoding=True), Chunk(Phase.AUDIO, audio_tokens=size)
    assert choose([new], [under_way]) == choose([under_way], [new]) == [new if interrupts else under_way]


def test_endless_short_decodes_do_not_starve_a_long_one():
    long, scheduler, chosen = Chunk(Phase.AUDIO, audio_tokens=600, decoding=True), Scheduler(8), []
    for _ in range(MAX_PASSED_OVER_S + 3):
        chosen += scheduler.choose([Queue([long], 0), Queue([Chunk(Phase.AUDIO, audio_tokens=50)], 0)], 0)
        scheduler.record(chosen[-1:], Phase.AUDIO, 1)
    assert [chunk is long for chunk in chosen] == [False] * (MAX_PASSED_OVER_S + 1) + [True] * 2


def test_near_the_memory_limit_only_the_head_and_those_nearest_their_end_go_on():
    long = text(8)
    for chunk in long:
        chunk.sequence = SimpleNamespace(nbytes=KV_LIMIT_BYTES // 8 - KV_HEADROOM_BYTES)
    long[5].tokens_left = 10
    assert choose(long) == long
    assert choose(long, prefix_bytes=6 * KV_HEADROOM_BYTES) == [long[0], long[5]]
    assert choose(long, prefix_bytes=KV_LIMIT_BYTES) == [long[0]]


def test_a_head_that_has_waited_long_runs_alone():
    long = text(8)
    assert choose(long, waited_s=PATIENCE_S + 1) == long[:1]
