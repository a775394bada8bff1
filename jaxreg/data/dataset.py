"""The numeric form of a user's data, as every command receives it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Kind = Literal["number", "category", "date", "signs", "names", "sparse", "empty", "other"]


@dataclass(frozen=True)
class Column:
    """A column of the user's table, how to read it, and the features that it gives.

    Attributes:
        decimal: The mark in its numbers, if the table shows which it is.
        unit: A currency or per cent sign that its numbers carry.
        accounts: Whether it is written as in accounts: (5.00) is negative, and a dash is zero.
        day_first: Whether 02/03/2024 is in March, if the table shows it.
        levels: A category's values in order. None of them marks a missing one.
        base: How many of the levels, 1 or 0, have no indicator column.
    """

    name: str
    position: int
    kind: Kind = "number"
    decimal: str = ""
    unit: str = ""
    accounts: bool = False
    levels: tuple[str, ...] = ()
    base: int = 1
    day_first: bool | None = None

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The names of the features that this column gives."""
        indicators = tuple(f"{self.name}={level}" for level in self.levels[self.base :])
        return indicators if self.kind == "category" else (self.name,)


@dataclass(frozen=True)
class Encoder:
    """How a table became features, so that `read_features` can treat new rows alike.

    Attributes:
        width: Number of columns in the table, used or not.
        named: Whether the names are the user's own. If not, new columns go by position.
        titles: The cells of the titles and units that stood above its data.
    """

    inputs: tuple[Column, ...]
    width: int
    named: bool
    titles: frozenset[str] = frozenset()

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The names of the features, in order."""
        return tuple(name for column in self.inputs for name in column.feature_names)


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
        indicators: Which features are indicators of a category; empty if none is.
        row_labels: Each row's number in the file, from 1, or its label in the frame's index.
            None means 0, 1, 2 and so on.
        encoder: What `read_features` needs to turn new rows into the same features.
    """

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    feature_names: tuple[str, ...]
    target_names: tuple[str, ...]
    row_weights: NDArray[np.float64] | None = None
    x_low: NDArray[np.float64] | None = None
    notes: tuple[str, ...] = ()
    indicators: tuple[bool, ...] = ()
    row_labels: NDArray[Any] | None = None
    encoder: Encoder | None = None
