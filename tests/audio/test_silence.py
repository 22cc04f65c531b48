import numpy as np
import pytest

from kitten_speech.audio.silence import speech_span

pytestmark = pytest.mark.unit

SILENT, HISS, FAINT, SOFT, LOUD = -140, -70, -57, -47, -15


@pytest.mark.parametrize(
    ("stretches", "kept"),
    [
        ([(SILENT, 30), (LOUD, 20), (HISS, 50)], (28, 52)),
        ([(HISS, 20), (FAINT, 10), (LOUD, 20), (FAINT, 30), (HISS, 20)], (18, 82)),  # an h, and a th
        ([(LOUD, 20), (HISS, 10), (FAINT, 2), (HISS, 40)], (0, 34)),  # a faint release
        ([(SOFT, 2), (HISS, 30), (LOUD, 20), (HISS, 30), (SOFT, 1)], (0, 83)),  # soft sounds far from the rest
        ([(FAINT, 1), (HISS, 29), (LOUD, 20), (HISS, 30), (FAINT, 1)], (28, 52)),  # faint ticks in the padding
        ([(FAINT, 50)], None),
        ([(LOUD, 0)], None),
    ],
)
def test_soft_sounds_are_kept_and_the_padding_is_not(stretches, kept):
    """Each stretch has a level in dB, and lengths are in frames of 10 ms."""
    samples = np.concatenate([np.full(240 * frames, 10 ** (level / 20), "f4") for level, frames in stretches])
    assert speech_span(samples, 24000) == (kept and (240 * kept[0], 240 * kept[1]))
