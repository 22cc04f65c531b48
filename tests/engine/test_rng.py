"""A seed's NumPy draws."""

import numpy as np

from kitten_speech.engine.rng import Rng


def test_a_seed_repeats_its_noise_and_another_does_not():
    first, again, other = (Rng(seed).normal(3, 4) for seed in (1, 1, 2))
    assert first.shape == (3, 4) and first.dtype == np.float32
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_tokens_and_noise_do_not_depend_on_each_other():
    mixed, tokens_only, noise_only = Rng(1), Rng(1), Rng(1)
    for _ in range(3):
        assert mixed.tokens.random() == tokens_only.tokens.random()
        assert np.array_equal(mixed.uniform(5), noise_only.uniform(5))


def test_after_a_reseeding_the_first_seed_goes_on_where_it_was():
    rng, plain = Rng(1), Rng(1)
    rng.normal(4), plain.normal(4)
    with rng.reseeded():
        second = rng.normal(4)
    with rng.reseeded():
        third = rng.normal(4)
    following = plain.normal(4)
    assert np.array_equal(rng.normal(4), following)
    assert len({noise.tobytes() for noise in (second, third, following)}) == 3
