"""The bench's verdict on what a kill gave back."""

import pytest

from kitten_speech.verify.qualify.bench import judge_kill
from kitten_speech.verify.qualify.memory import KillResult, MemoryBytes

HELD = MemoryBytes(2_000_000_000, 4_000_000_000)
LITTLE = MemoryBytes(1_500_000_000, 300_000_000)


@pytest.mark.parametrize("integrated", [False, True])
def test_memory_that_came_back_passes_and_a_survivor_fails(integrated):
    assert judge_kill(KillResult(0.1, HELD, HELD, []), integrated) == ([], [])
    [failure], _ = judge_kill(KillResult(0.1, HELD, HELD, [77]), integrated)
    assert "outlived its kill: 77" in failure


def test_memory_that_stays_away_fails_with_the_figures():
    [failure], notes = judge_kill(KillResult(0.1, HELD, LITTLE, []), integrated_gpu=False)
    assert "300 MB of its 4000 MB of CUDA memory" in failure and not notes


def test_but_on_an_integrated_gpu_it_is_a_note_that_names_the_drivers_option():
    failures, [note] = judge_kill(KillResult(0.1, HELD, LITTLE, []), integrated_gpu=True)
    assert "300 MB of its 4000 MB" in note and "NVreg_EnableSystemMemoryPools" in note and not failures
