import numpy as np
import pytest

from kitten_speech.audio.tempo import TempoFilter

pytestmark = pytest.mark.unit

RATE = 24000
TONE = np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE).astype("f4")


@pytest.mark.parametrize("tempo", [0.25, 0.4, 0.9, 1.1, 2, 4])
def test_the_length_follows_the_tempo_and_the_pitch_and_the_end_stay(tempo):
    out = TempoFilter(tempo, RATE).add(TONE, final=True)
    assert len(out) == round(RATE / tempo)
    assert np.abs(np.fft.rfft(out)).argmax() * RATE / len(out) == pytest.approx(440, abs=5)
    assert np.abs(out[-len(out) // 10 :]).max() > 0.5


@pytest.mark.parametrize("tempo", [0.25, 1.5])
def test_parts_give_what_the_whole_gives(tempo):
    in_parts = TempoFilter(tempo, RATE)
    parts = [in_parts.add(part, final=False) for part in np.split(TONE, [0, 7, 5000, 5001, 20000])]
    assert sum(map(len, parts)) > 0
    parts.append(in_parts.add(TONE[:0], final=True))
    assert np.array_equal(np.concatenate(parts), TempoFilter(tempo, RATE).add(TONE, final=True))


@pytest.mark.parametrize("length", [0, 1, 100])
def test_next_to_nothing_stays_next_to_nothing(length):
    assert len(TempoFilter(0.5, RATE).add(TONE[:length], final=True)) == 2 * length
