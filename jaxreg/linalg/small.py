"""Solve a small, benign problem in a few LAPACK calls, where Python's overhead is the cost."""

from functools import partial

import numpy as np
from scipy.linalg.blas import dnrm2, dtrmm
from scipy.linalg.lapack import dgels, dlantr, dposv, dpotrs, dtrtri

from jaxreg.linalg.blocks import THREADED_ENTRIES
from jaxreg.linalg.doubled import EPSILON, Array
from jaxreg.linalg.factorization import CHOLESKY_CONDITION
from jaxreg.linalg.refinement import PLAIN_ERROR, SMALL_ENTRIES
from jaxreg.linalg.solution import Solution
from jaxreg.linalg.solver import make_design

_ROUNDING = 2 * EPSILON  # what either route typically does to each column
_EACH_ERROR = 1e-13  # of every weight, relative to itself
_LOW, _HIGH = 1e-50, 1e50  # sizes whose products stay in range
_MAX_COLUMNS = 100  # beyond this the general route's overhead no longer shows


def solve_small(x: Array, y: Array) -> Solution | None:
    """Return the solution for one target with no intercept or penalty, or None if in any doubt."""
    n_rows, n_columns = x.shape
    if not 0 < n_columns < n_rows or y.shape != (n_rows,):
        return None
    tiny = x.size <= SMALL_ENTRIES
    if tiny:
        packed, rotated, failed = dgels(x, y)
        root, weights = packed[:n_columns], rotated[:n_columns]
        residual = dnrm2(rotated[n_columns:])
    elif x.size < THREADED_ENTRIES and n_columns <= _MAX_COLUMNS:
        root, weights, residual, failed = _by_cholesky(x, y)
    else:
        return None
    size, length = dlantr("F", root), dnrm2(weights)
    if failed or not (_LOW < size < _HIGH and _LOW < length < _HIGH and residual < _HIGH):
        return None
    inverse = dtrtri(root)[0]
    # First a bound that is nearly free; if that fails, one that ignores the columns' units.
    reach = dlantr("F", inverse)
    drift = _ROUNDING * size * (length + reach * residual)
    error = reach * drift / length
    if not reach * drift <= _EACH_ERROR * min(map(abs, weights.tolist())):
        if not reach < _HIGH:
            return None
        identity = np.eye(n_columns)  # the product clears what LAPACK left below the diagonal
        norms = np.hypot.reduce(dtrmm(1.0, root, identity), axis=0)
        sensitivity = np.hypot.reduce(dtrmm(1.0, inverse, identity), axis=1)
        amplification, fit = dnrm2(norms * sensitivity), dnrm2(norms * weights)
        worst = max((norms * sensitivity).tolist())
        drift = _ROUNDING * (fit + worst * residual)
        error = worst * drift / fit
        if tiny:
            accurate = drift <= _EACH_ERROR * min((abs(weights) / sensitivity).tolist())
        else:
            accurate = error <= PLAIN_ERROR and amplification <= CHOLESKY_CONDITION
        if not accurate:
            return None
    return Solution(
        weights,
        0.0,
        residual * residual / n_rows if residual > drift else 0.0,
        "QR" if tiny else "Cholesky",
        error,
        drift * drift / n_rows,
        partial(make_design, x, y, False, 0.0, None, None),
        n_columns,
    )


@np.errstate(all="ignore")  # the caller tests the results for overflow
def _by_cholesky(x: Array, y: Array) -> tuple[Array, Array, float, int]:
    x, y = x.astype(np.float64, copy=False), y.astype(np.float64, copy=False)
    root, weights, failed = dposv((x.T @ x).T, y @ x, overwrite_a=True)
    residuals = y - x @ weights
    gradient = residuals @ x
    correction = dpotrs(root, gradient)[0]
    squares = np.einsum("i,i", residuals, residuals) - gradient @ correction
    return root, weights + correction, float(max(squares, 0.0)) ** 0.5, failed
