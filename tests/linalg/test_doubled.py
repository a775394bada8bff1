"""Doubled precision, against exact fractions."""

from fractions import Fraction

import numpy as np

from jaxreg.linalg import Sliced, two_product, two_sum

exact = np.vectorize(Fraction, otypes=[object])


def test_sum_and_product_lose_nothing():
    a, b = np.random.default_rng(0).lognormal(0, 20, (2, 200))
    assert np.all(sum(map(exact, two_sum(a, -b))) == exact(a) - exact(b))
    assert np.all(sum(map(exact, two_product(a, b))) == exact(a) * exact(b))


def test_sliced_products_keep_26_digits_even_when_every_term_is_the_largest():
    random = np.random.default_rng(0)
    a = random.uniform(1.99, 2, (1023, 3)) * [1, 2.0**-200, 2.0**90]
    right, left = random.uniform(1.99, 2, (3, 1)) / a[:1].T, random.uniform(1.99, 2, (1023, 1))
    matrix = Sliced(a)
    for found, expected in [
        (matrix.times(right), exact(a) @ exact(right)),
        (matrix.transposed_times(left), exact(a).T @ exact(left)),
    ]:
        assert np.abs(sum(map(exact, found)) / expected - 1).max() < 1e-26
