"""The numeric form of a user's data, as every command receives it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Dataset:
    """Finite float64 features and targets, with their names and what was done to get them.

    Attributes:
        x: Features, (rows, features), in either memory order, with no intercept column.
            It may be the caller's own array: never write to it.
        y: Target, (rows,), or targets, (rows, targets).
        row_weights: Positive weight of each row, (rows,), if any were given.
        x_low: What rounding took from `x`, where its entries are computed powers.
        notes: One sentence for each guess made and each row or column left out.
    """

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    feature_names: tuple[str, ...]
    target_names: tuple[str, ...]
    row_weights: NDArray[np.float64] | None = None
    x_low: NDArray[np.float64] | None = None
    notes: tuple[str, ...] = ()
