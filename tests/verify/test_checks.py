import numpy as np

from kitten_speech.verify.checks import identical


def test_identical_means_bits_and_names_the_first_difference():
    assert identical(np.float32([[1, 2], [0, 4]]), np.float32([[1, 2], [-0.0, 5]])) == (
        False,
        "element [1, 0] is 0.0, not -0.0",
    )
    assert identical("abc", "abd") == (False, "element [2] is 'c', not 'd'")
    assert identical([1, 2], [1, 2, 3]) == (False, "element [2]: the shape is [2], not [3]")
