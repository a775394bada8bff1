"""Send each kind of input to its reader, whose libraries load only then."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxreg.data.arrays import array_dataset, array_features
from jaxreg.data.dataset import Dataset, Encoder
from jaxreg.data.options import DataOptions
from jaxreg.errors import OptionError

_DEFAULTS = DataOptions()


def read_dataset(
    data: Any,
    y: Any = None,
    options: DataOptions = _DEFAULTS,
    *,
    row_weights: Any = None,
    intercept: bool = True,
    keep_float32: bool = False,
) -> Dataset:
    """Return a file, a data frame or arrays as finite float64 features and targets.

    Args:
        data: A path, a data frame, or an array-like of rows.
        y: The targets' values, or the name of their column. By default `options.target`.
        options: Roles of the columns, and overrides for the guesses.
        row_weights: Each row's weight, or the name of their column.
        intercept: Whether the model has one, which then stands for the first level of a category.
        keep_float32: Leave an array of features in float32, for a caller that only copies it.
    """
    if y is not None and options.target:
        raise OptionError("Give the target once: as y or as target, not both.")
    if row_weights is not None and options.row_weights is not None:
        raise OptionError("Give the row weights once: as values or as a column, not both.")
    if isinstance(y, str):
        y, options = None, replace(options, target=(y,))
    if isinstance(row_weights, str | int):
        row_weights, options = None, replace(options, row_weights=row_weights)
    if isinstance(data, str | os.PathLike):
        if y is not None or row_weights is not None:
            raise OptionError("A file holds its own target and weights: name their columns.")
        from jaxreg.data.files import stream_dataset

        return next(stream_dataset(data, options, whole=True, intercept=intercept))
    if not _is_frame(data):
        return array_dataset(data, y, options, row_weights, keep_float32)
    from jaxreg.data.tables import table_datasets
    from jaxreg.data.typed import open_frame_with

    frame = data.to_frame() if getattr(data, "ndim", 2) == 1 else data
    table, options = open_frame_with(frame, y, row_weights, options)
    return next(table_datasets(table, options, whole=True, intercept=intercept))


def read_features(
    data: Any, encoder: Encoder, options: DataOptions = _DEFAULTS
) -> NDArray[np.float64]:
    """Return the features of new rows, one row for each; an incomplete row is NaN throughout."""
    if isinstance(data, str | os.PathLike):
        from jaxreg.data.files import file_features

        return file_features(Path(data).expanduser(), encoder, options)
    if not _is_frame(data):
        return array_features(data, encoder)
    from jaxreg.data.tables import table_features
    from jaxreg.data.typed import open_frame

    if getattr(data, "ndim", 2) == 1:  # a series: one row if labelled by columns, or a column
        data = data.to_frame().T if encoder.inputs[0].name in data.index else data.to_frame()
    return table_features(open_frame(data), encoder, options)


def _is_frame(data: Any) -> bool:
    framelike = isinstance(data, Mapping) or hasattr(data, "columns") or hasattr(data, "iloc")
    return framelike and not hasattr(data, "toarray")  # one of SciPy's sparse formats is a mapping
