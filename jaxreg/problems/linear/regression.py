"""A problem as optimizers meet it: their coordinates, their start, and the exact answer."""

from dataclasses import dataclass, replace

import numpy as np

from jaxreg.data import Dataset
from jaxreg.problems.linear.losses import Loss
from jaxreg.problems.linear.scaling import Array, Scaling, row_blocks
from jaxreg.problems.linear.spectrum import Spectrum


@dataclass(frozen=True, eq=False)
class Unsolved:
    """Minimise f(w) = sum(loss(Aw, y)) / n + sum_j penalty_j w_j^2, where A is the design.

    Weights are one array, (columns,) or (columns, targets), with the intercept first. Everything
    here is in the optimizer's coordinates; `scaling` leads back to the data's units.

    Attributes:
        dataset: The rows in their original units, with weights of mean 1; None if streamed past.
        targets: The scaled y of those rows.
        threshold: Where Huber's loss turns linear.
        optimal_loss: 0 until it is solved.
        gap_unit: The excess loss that counts as a gap of 1; 1 until it is solved.
    """

    dataset: Dataset | None
    targets: Array | None
    n_rows: int
    scaling: Scaling
    loss: Loss
    threshold: float
    penalty: Array
    start: Array
    optimal_loss: float
    gap_unit: float


@dataclass(frozen=True, eq=False)
class Regression(Unsolved):
    """The same with its exact answer.

    Attributes:
        optimum: The minimiser nearest the start.
        root: R such that R'R is the Hessian; for a loss that is not quadratic, an upper bound.
        spectrum: Of that Hessian.
        condition: Of the Hessian at the optimum, over its range.
        reference_error: How far `optimal_loss` may lie above the true minimum.
        target_size: The root mean square of the targets, which sets the size of rounding errors.
        gradient_noise: The excess loss that averaging the gradients of one row would leave.
    """

    optimum: Array
    root: Array
    spectrum: Spectrum
    condition: float | None
    rank: int
    solver: str
    reference_error: float
    target_size: float
    gradient_noise: float

    def with_rows(self, dataset: Dataset) -> "Regression":
        """Return the problem holding these rows: all, or one process's share."""
        targets = (dataset.y - self.scaling.y_shift) / self.scaling.y_unit
        return replace(self, dataset=dataset, targets=targets)

    def gaps(self, weights: Array) -> Array:
        """Return the gap, in float64, of each entry in a stack of weights."""
        with np.errstate(all="ignore"):
            return self.excess(np.asarray(weights, np.float64)) / self.gap_unit

    def excess(self, weights: Array) -> Array:
        """Return f(w) - f* for each entry in a stack of weights."""
        count, (columns, *_) = len(weights), self.optimum.shape
        if self.loss.quadratic:
            # Subtracting two nearly equal losses would round a small gap to zero.
            errors = np.moveaxis(weights - self.optimum, 1, -1).reshape(-1, columns)
            return np.square(errors @ self.root.T).reshape(count, -1).sum(axis=1) / 2
        assert self.dataset is not None
        assert self.targets is not None
        total = np.zeros(count)
        for rows in row_blocks(self.n_rows, max(columns, count)):
            design = np.empty((rows.stop - rows.start, columns))
            self.scaling.write_rows(self.dataset.x[rows], design)
            y = self.targets[rows]
            total += self.loss.value(np, weights @ design.T, y, self.threshold).sum(axis=1)
        losses = total / self.n_rows + np.square(weights) @ self.penalty
        return np.maximum(losses - self.optimal_loss, 0)

    def distance(self, weights: Array) -> float:
        """Return the distance to the solution nearest the start, relative to the start's."""
        with np.errstate(all="ignore"):
            apart = np.linalg.norm(np.asarray(weights, np.float64) - self.optimum)
            return float(apart / (np.linalg.norm(self.start - self.optimum) or 1.0))

    @property
    def weight_size(self) -> float:
        """How far a typical weight has to travel."""
        return float(np.sqrt(np.mean((self.start - self.optimum) ** 2))) or 1.0
