"""Solve a small, benign problem in one LAPACK call, where Python's overhead is the whole cost."""

from functools import partial

import numpy as np
from scipy.linalg.blas import dnrm2, dtrmm
from scipy.linalg.lapack import dgels, dlantr, dtrtri

from jaxreg.linalg.doubled import EPSILON, Array
from jaxreg.linalg.solution import Solution
from jaxreg.linalg.solver import make_design

_MAX_WORK = 2**19  # rows x columns^2; beyond it the Cholesky route is faster
_QR_EPSILON = 2 * EPSILON  # what Householder QR typically does to each column
_MAX_ERROR = 1e-13  # of each weight, relative to itself
_SAFE_SIZES = (1e-50, 1e50)


def solve_small(x: Array, y: Array) -> Solution | None:
    """Return the solution for one target with no intercept or penalty, or None if in any doubt."""
    n_rows, n_columns = x.shape
    if not 0 < n_columns < n_rows or x.size * n_columns > _MAX_WORK or y.shape != (n_rows,):
        return None
    packed, rotated, failed = dgels(x, y)
    weights, root = rotated[:n_columns], packed[:n_columns]
    size, residual = dlantr("F", root), dnrm2(rotated[n_columns:])
    length = dnrm2(weights)
    low, high = _SAFE_SIZES
    if failed or not (low < size < high and low < length < high and residual < high):
        return None
    inverse = dtrtri(root)[0]
    # First a bound that is nearly free; if that fails, the one that ignores the columns' units.
    reach = dlantr("F", inverse)
    drift = _QR_EPSILON * size * (length + reach * residual)
    error = reach * drift / length
    if not reach * drift <= _MAX_ERROR * min(map(abs, weights.tolist())):
        if not reach < high:
            return None
        identity = np.eye(n_columns)
        norms = np.hypot.reduce(dtrmm(1.0, root, identity), axis=0)
        sensitivity = np.hypot.reduce(dtrmm(1.0, inverse, identity), axis=1)
        amplification, fit = max((norms * sensitivity).tolist()), dnrm2(norms * weights)
        drift = _QR_EPSILON * (fit + amplification * residual)
        error = amplification * drift / fit
        if not drift <= _MAX_ERROR * min((abs(weights) / sensitivity).tolist()):
            return None
    loss = residual * residual / n_rows if residual > drift else 0.0
    design = partial(make_design, x, y, False, 0.0, None, None)
    return Solution(weights, 0.0, loss, "QR", error, drift * drift / n_rows, design, n_columns)
