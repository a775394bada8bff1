"""Factor X X', the small square of a design with more columns than rows."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from jaxreg.linalg.design import Design
from jaxreg.linalg.doubled import EPSILON, Array
from jaxreg.linalg.factorization import SAFE_SQUARES

_MAX_CONDITION = 1e11  # of X X': each round of refinement then gains five digits or more


@dataclass(frozen=True)
class Kernel:
    """The Cholesky factor of x x' + diag(slack).

    Attributes:
        x: The design's features times `stretch`, which makes unequal penalties equal.
        slack: What the penalty adds to the diagonal, (rows, 1).
    """

    design: Design
    x: Array
    stretch: Array
    slack: Array
    root: Array
    condition: float

    def divide(self, values: Array) -> Array:
        """Multiply by the inverse of the factored matrix."""
        return lapack.dpotrs(self.root, values)[0]


@np.errstate(all="ignore")  # the results are tested for overflow
def factor_kernel(design: Design) -> Kernel | None:
    """Return the factor if it is well conditioned, which without a penalty proves full row rank."""
    n_rows, strongest = len(design.x), design.ridge.max(initial=0.0)
    if n_rows >= design.x.shape[1] or (strongest and not design.ridge.all()):
        return None
    design, rows = design.centred(), slice(0, n_rows)
    x = design.features(rows)
    stretch = np.sqrt(strongest / design.ridge) if strongest else np.ones_like(design.ridge)
    if np.any(stretch != 1):
        x = x * stretch
    slack = n_rows * strongest / design.weigh(np.ones((n_rows, 1)), rows)

    square = x @ x.T
    size = square.diagonal().mean()
    if design.intercept:
        # This restores the rank that centring took, and is lost on a vector that sums to zero.
        square += size / n_rows
    square.flat[:: n_rows + 1] += slack[:, 0]
    sizes = np.concatenate([square.diagonal(), (design.targets(rows) ** 2).sum(axis=0)])
    if not (sizes.min() > SAFE_SQUARES[0] and sizes.max() < SAFE_SQUARES[1]):
        return None
    norm = lapack.dlange("1", square.T)
    root, failed = lapack.dpotrf(square.T, overwrite_a=True, clean=False)
    reciprocal = 0.0 if failed else lapack.dpocon(root, norm)[0]
    # Far from the origin, the rounding of the data is large beside the centred rows.
    offset = np.sum((design.shift * stretch) ** 2)
    if not reciprocal * _MAX_CONDITION > 1 + EPSILON * offset / size:
        return None
    return Kernel(design, x, stretch, slack, root, 1 / reciprocal)
