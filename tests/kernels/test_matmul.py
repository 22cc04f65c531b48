import numpy as np
import pytest

from kitten_speech.audio.snr import snr_db
from kitten_speech.kernels import native
from kitten_speech.kernels.matmul import matmul

pytestmark = pytest.mark.unit


@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 129, 65), (197, 300, 130), (6, 5120, 64), (32, 9, 1000), (3, 0, 2)])
def test_a_product_has_float32s_precision_and_the_same_bits_everywhere(shape):
    rows, inner, columns = shape
    random = np.random.default_rng(0)
    left, right = random.standard_normal((rows, inner), "f4"), random.standard_normal((columns, inner), "f4").T
    first = matmul(native.runtime(1, "portable"), left, right)
    assert snr_db(first, left.astype("f8") @ right) > 130 if inner else not first.any()
    for threads, isa in enumerate(native.instruction_sets(), start=1):
        assert matmul(native.runtime(threads, isa), left, right).tobytes() == first.tobytes()
    assert np.array_equal(matmul(native.runtime(2), left, right[:, -1:]), first[:, -1:])


@pytest.mark.parametrize("right", [np.ones((4, 2), "f4"), np.ones((3, 2), "f8")], ids=["shape", "type"])
def test_operands_that_do_not_fit_are_refused(right):
    with pytest.raises(ValueError, match="the kernel needs"):
        matmul(native.runtime(1), np.ones((2, 3), "f4"), right)
