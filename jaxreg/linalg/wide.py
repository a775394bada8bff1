"""Solve a well-conditioned problem with more columns than rows, through the matrix X X'."""

import numpy as np
from scipy.linalg import lapack

from jaxreg.linalg.design import Design
from jaxreg.linalg.doubled import EPSILON, Array
from jaxreg.linalg.factorization import SAFE_SQUARES
from jaxreg.linalg.refinement import Refined
from jaxreg.linalg.solution import Solution
from jaxreg.linalg.triangles import column_norms

_MAX_CONDITION = 1e11  # of X X': each round of refinement then gains five digits or more
_MAX_ROUNDS = 4


def solve_wide(design: Design) -> Solution | None:
    """Return the solution with (features, targets) weights, or None if this route is unsafe.

    The weights are X'a, where (X X' + n ridge / row_weights) a + b = y, and the entries of a sum
    to zero if there is an intercept b. Unequal penalties are made equal by rescaling the columns.
    """
    n_rows, strongest = len(design.x), design.ridge.max()
    if strongest and not design.ridge.all():
        return None
    rows, centred = slice(0, n_rows), design.centred()
    x, y = centred.features(rows), centred.targets(rows)
    stretch = np.sqrt(strongest / design.ridge) if strongest else np.ones_like(design.ridge)
    if np.any(stretch != 1):
        x = x * stretch
    row_weights = np.ones(n_rows) if design.row_weights is None else design.row_weights
    slack = (n_rows * strongest / row_weights)[:, None]

    kernel = x @ x.T
    size = kernel.diagonal().mean()
    if design.intercept:
        kernel += size / n_rows  # restores the rank that centring took, and a does not feel it
    kernel.flat[:: n_rows + 1] += slack[:, 0]
    sizes = np.concatenate([kernel.diagonal(), (y**2).sum(axis=0)])
    if not (sizes.min() > SAFE_SQUARES[0] and sizes.max() < SAFE_SQUARES[1]):
        return None
    norm = lapack.dlange("1", kernel.T)
    root, failed = lapack.dpotrf(kernel.T, overwrite_a=True, clean=False)
    reciprocal = 0.0 if failed else lapack.dpocon(root, norm)[0]
    # Far from the origin, the rounding of the data is large beside the centred rows.
    offset = np.sum((centred.shift * stretch) ** 2)
    if not reciprocal * _MAX_CONDITION > 1 + EPSILON * offset / size:
        return None

    def divide(values: Array) -> Array:
        return lapack.dpotrs(root, values)[0]

    ones = divide(np.ones((n_rows, 1))) if design.intercept else np.zeros((n_rows, 1))
    dual, weights = np.zeros_like(y), np.zeros((x.shape[1], y.shape[1]))
    bias, residuals = np.zeros(y.shape[1]), y
    for _ in range(_MAX_ROUNDS):
        change = divide(residuals)
        rise = (change + dual).sum(axis=0) / ones.sum() if design.intercept else 0.0
        change -= ones * rise
        correction = x.T @ change
        dual, weights, bias = dual + change, weights + correction, bias + rise
        residuals = y - x @ weights - bias - slack * dual
        if np.all(column_norms(correction) <= reciprocal**0.5 * column_norms(weights) * 1e-3):
            break

    squares = n_rows * strongest * (weights**2).sum(axis=0) + row_weights @ (slack * dual) ** 2
    drift = np.sqrt(row_weights @ residuals**2)
    weights *= stretch[:, None]
    stacked = np.vstack([bias, weights]) if design.intercept else weights
    rounding = EPSILON * (np.abs(centred.y_shift) + np.abs(centred.shift) @ np.abs(weights))
    return Solution(
        weights,
        bias + centred.y_shift - centred.shift @ weights,
        float(squares.sum() / n_rows),
        "Cholesky of the rows" + ("" if strongest else ", minimum norm"),
        float(4 * EPSILON / reciprocal**0.5),
        float(drift @ drift / n_rows + rounding @ rounding),
        lambda: design,
        known_rank=None if strongest else n_rows,
        refined=Refined(centred, (stacked, np.zeros_like(stacked)), squares, drift, doubled=False),
    )
