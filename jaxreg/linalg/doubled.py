"""Sums and products in about twice the precision of float64, from float64 operations alone.

A doubled number is a pair (high, low) that stands for their exact sum.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Pair = tuple[Array, Array]

EPSILON = 2.0**-53  # the relative error of one rounding
SLICED_EPSILON = 2.0**-88  # the same for a `Sliced` product of up to 65,536 terms


def two_sum(a: Array, b: Array) -> Pair:
    """Return a + b rounded, and exactly what the rounding lost (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def two_product(a: Array, b: Array) -> Pair:
    """Return a * b rounded, and exactly what the rounding lost (Dekker). Needs sizes < 1e299."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def add(a: Pair, b: Pair) -> Pair:
    """Return the sum of two doubled numbers."""
    high, low = two_sum(a[0], b[0])
    return two_sum(high, low + a[1] + b[1])


def power_of_two(size: Array) -> Array:
    """Return the largest power of two up to each size. Dividing by one never rounds."""
    return np.ldexp(0.5, np.frexp(size)[1])


class Sliced:
    """A matrix cut into slices with so few bits that BLAS multiplies them without rounding.

    This is Ozaki's scheme with three slices. Errors are about `SLICED_EPSILON` of the largest
    term of a sum, for six ordinary products.
    """

    def __init__(self, high: Array, low: Array | float = 0.0) -> None:
        self._bits = (50 - max(high.shape).bit_length()) // 2
        self._slices, scale = self._cut(high, low)
        self._scale = scale[:, None]

    def times(self, high: Array, low: Array | float = 0.0) -> Pair:
        """Return A @ (high + low)."""
        return self._multiply(self._slices, high * self._scale, low * self._scale)

    def transposed_times(self, high: Array, low: Array | float = 0.0) -> Pair:
        """Return A.T @ (high + low)."""
        high, rest = self._multiply([part.T for part in self._slices], high, low)
        return high * self._scale, rest * self._scale

    def _multiply(self, slices: list[Array], high: Array, low: Array | float) -> Pair:
        a1, a2, a3 = slices
        (b1, b2, b3), scale = self._cut(high, low)
        tail = b2 + b3
        total, lost = two_sum(a1.dot(b1), a1.dot(b2) + a2.dot(b1))
        rest = a1.dot(b3) + a2.dot(tail) + a3.dot(b1 + tail)
        return total * scale, (lost + rest) * scale

    def _cut(self, high: Array, low: Array | float) -> tuple[list[Array], Array]:
        scale = power_of_two(np.abs(high).max(axis=0, initial=0.0))
        rest = high / scale
        slices = []
        for level in (1, 2):
            # Adding and removing this number rounds to a multiple of 2^(-level * bits).
            anchor = 1.5 * 2.0 ** (52 - level * self._bits)
            part = rest + anchor
            part -= anchor
            rest -= part
            slices.append(part)
        rest += low / scale
        return [*slices, rest], scale


def _halves(a: Array) -> Pair:
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high
