"""Small operations on triangular factors."""

import numpy as np
from scipy.linalg import lapack

from jaxreg.linalg.doubled import Array, power_of_two

_PANEL_COLUMNS = 32


def triangle_of(*parts: Array) -> Array:
    """Return R of the QR factorization of the parts, stacked one under another."""
    stacked = np.empty((sum(map(len, parts)), parts[0].shape[1]), order="F")
    np.concatenate(parts, out=stacked)
    size = min(stacked.shape)
    if size == 0:
        return stacked[:0]
    # The recursive variant is several times faster than `geqrf` on a tall block.
    packed = lapack.dgeqrt(min(size, _PANEL_COLUMNS), stacked, overwrite_a=True)[0]
    return np.triu(packed[:size])


def invert(triangle: Array) -> Array:
    """Return the inverse of a square upper triangle, or infinities if it has none."""
    if not triangle.size:
        return triangle
    inverse, failed = lapack.dtrtri(triangle)
    return np.full_like(triangle, np.inf) if failed else inverse


def column_norms(matrix: Array) -> Array:
    """Return the Euclidean norm of each column, even where its square is out of range."""
    scale = power_of_two(np.abs(matrix).max(axis=0, initial=0.0))
    scaled = matrix / scale
    return np.sqrt(np.einsum("ij,ij->j", scaled, scaled)) * scale
